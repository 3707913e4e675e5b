#include "resources/services/managed.h"

#include <fmt/core.h>

#include "base/text.h"
#include "resources/file.h"
#include "spec/gpu.h"

namespace muster::resources::services {

Result<> read_managed(const Declaration& declaration, const Scene& scene, const std::string& usual,
                      Resource& service) {
  const Resource* previous = declaration.previous;
  if (service.region.empty())
    service.region =
        previous != nullptr && previous->service == service.service ? previous->region : usual;
  service.region = to_lower(service.region);
  if (!is_name(service.region))
    return TRY(declaration.fields.require("where"))
        .refuse("this must name a region, and no zone",
                fmt::format("write {}/REGION", service.service));
  if (const auto secrets = declaration.fields.find("secrets")) {
    return secrets->refuse_key(
        fmt::format("{} would show `secrets` to all who may read its models", service.service),
        "put the weights in a bucket, or have the server ask the cloud's own store of secrets");
  }
  TRY(read_machine_type(declaration, scene, service.service, service));
  return read_packaging(declaration, scene, service);
}

Price price_of_replicas(const Scene& scene, const Resource& service) {
  Resource pool = service;
  pool.settings["nodes"] = service.setting("replicas");
  return price_of_machines(scene, service.service, pool);
}

spec::Rental rental_for(const Resource& service) {
  const spec::GpuNeed gpus =
      spec::parse_gpu_need(service.setting("gpus")).value_or(spec::GpuNeed{});
  return {.instance_type = service.setting("instance_type"),
          .gpu_model = gpus.model,
          .gpus = gpus.count,
          .gpus_fitted = gpus.count};
}

std::optional<std::string> version_in(const Resource& service, std::string_view name) {
  const std::string start = name_of_version(service, "");
  const std::string_view rest = name.substr(std::min(start.size(), name.size()));
  std::string version(rest.substr(0, rest.find('-')));
  if (!name.starts_with(start) || version.size() != 9 || !parse_number<int>(version))
    return std::nullopt;
  return version;
}

Result<> refuse_other_paths(const Resource& service, const Question& question) {
  if (question.path.empty()) return {};
  return bad_input(
      fmt::format("{} passes requests only to the service's `predict`", service.service),
      "leave out `--path`");
}

}  // namespace muster::resources::services
