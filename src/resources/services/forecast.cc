#include "resources/services/forecast.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "catalog/catalog.h"
#include "resources/scene.h"
#include "resources/services/definition.h"
#include "resources/services/weights.h"
#include "spec/characters.h"
#include "spec/gpu.h"
#include "targets/registry.h"

namespace muster::resources::services {
namespace {

constexpr double bytes_per_number = 2;
/// The rest goes to CUDA, to activations and to fragments. It is vLLM's default too.
constexpr double usable_share = 0.9;

Result<spec::Model> model_called(const Scene& scene, const std::string& name) {
  const spec::JobInput input{
      .command = {"true"}, .overrides = {{"model", "model", name}}, .caller_folder = "/"};
  return *TRY(spec::load_job(input, TRY(targets::job_rules(scene.context(), scene.home()))))
              .job.model;
}

Footprint footprint_of(const performance::Shape& shape, int context, int concurrency) {
  const double per_token = 2 * shape.layers * shape.key_width() * bytes_per_number;
  return {shape.parameters() * bytes_per_number, per_token * context * concurrency, context,
          concurrency};
}

/// Gives their folder, if that is on this machine.
std::string look_at_weights(const Scene& scene, Resource& service, std::vector<Error>& warnings) {
  if (Weights::of(service).text.empty() || Weights::of(service).model()) return "";
  const Result<std::string> location =
      settle_weights(scene, service).and_then([&] { return locate_weights(scene, service); });
  const auto paths =
      location.and_then([&](const std::string& each) { return list_weights(scene, each); });
  if (!paths) {
    warnings.push_back({.what = "its weights were not looked at: " + paths.error().what});
  } else if (paths->empty()) {
    warnings.push_back({.what = "there are no weights at " + *location});
  } else if (auto doubt = doubt_about_shards(*paths)) {
    warnings.push_back(std::move(*doubt));
  }
  return paths && location->starts_with('/') ? *location : "";
}

using Suits = std::function<bool(const catalog::MachineType&)>;

std::optional<Candidate> cheapest_at(const catalog::Catalog& catalog, const Kind& kind,
                                     const Suits& suits, Bounds replicas) {
  const std::string target(kind.service);
  std::optional<catalog::Offer> best;
  for (const catalog::Offer& offer : catalog.offers({target})) {
    if (spec::is_listed(offer.machine->name, kind.unfit_types)) continue;
    if (!offer.spot && offer.usd_per_hour && suits(*offer.machine) &&
        (!best || offer.usd_per_hour < best->usd_per_hour))
      best = offer;
  }
  if (!best) return std::nullopt;
  const catalog::MachineType& machine = *best->machine;
  return Candidate{target,
                   std::string(best->region),
                   machine.name,
                   to_string(spec::GpuNeed{machine.gpu != nullptr ? machine.gpu->name : "",
                                           machine.gpus.value_or(0)}),
                   {*best->usd_per_hour * replicas.least, *best->usd_per_hour * replicas.most}};
}

/// The same GPUs if it has them, and else any that hold the model.
std::optional<Candidate> offer_at(const catalog::Catalog& catalog, const Kind& kind,
                                  const spec::GpuNeed& need, const Forecast& all) {
  const auto is_alike = [&](const catalog::MachineType& each) {
    return each.gpus == need.count &&
           (need.count == 0 ||
            (each.gpu != nullptr && (need.model.empty() || each.gpu->is(need.model))));
  };
  const auto holds_it = [&](const catalog::MachineType& each) {
    return all.footprint && each.gpu != nullptr && each.gpu->runs_cuda &&
           each.gpu->memory * each.gpus.value_or(0) * usable_share >=
               all.footprint->weights + all.footprint->cache;
  };
  const std::optional<Candidate> alike = cheapest_at(catalog, kind, is_alike, all.replicas);
  return alike ? alike : cheapest_at(catalog, kind, holds_it, all.replicas);
}

void weigh(Candidate& candidate, const Footprint& footprint) {
  const spec::GpuNeed need = spec::parse_gpu_need(candidate.gpus).value_or(spec::GpuNeed{});
  const auto gpu = catalog::find_gpu(need.model);
  if (need.model.empty() || !gpu) return;
  candidate.gpu_memory = (*gpu)->memory * need.count * usable_share;
  candidate.fits = footprint.weights + footprint.cache <= *candidate.gpu_memory;
}

Error misfit(const Candidate& own, const Footprint& footprint) {
  const auto size = [](double bytes) { return format_size(static_cast<std::int64_t>(bytes)); };
  const double room = *own.gpu_memory - footprint.weights;
  if (room <= 0) {
    return {.what = fmt::format("its weights alone take {}, and {} gives {}",
                                size(footprint.weights), own.gpus, size(*own.gpu_memory)),
            .hint = "take larger GPUs or more of them, or quantise the model"};
  }
  return {.what = fmt::format("beside its weights, {} leaves {} for a KV cache of {}", own.gpus,
                              size(room), size(footprint.cache)),
          .hint = fmt::format("at this `context`, a `concurrency` of {} fits",
                              static_cast<int>(room / (footprint.cache / footprint.concurrency)))};
}

}  // namespace

Result<Forecast> forecast(const Scene& scene, Resource service) {
  const Definition own = Definition::of(service);
  Forecast all{.name = service.name, .replicas = own.scale.replicas};
  const fs::path own_folder = folder_of(scene.home(), service.name);
  const bool is_applied = path_exists(own_folder);
  const std::string folder = look_at_weights(scene, service, all.warnings);
  std::string named = service.setting("model");
  if (named.empty() && !folder.empty() && path_exists(folder + "/config.json"))
    named = folder + "/config.json";
  const Result<spec::Model> model =
      named.empty() ? fail("it has no `model`") : model_called(scene, named);
  if (!is_applied) remove_tree(own_folder);  // A run's outputs may have been fetched there.
  if (!model && service.settings.contains("model")) return Unexpected(model.error());
  if (model && model->shape) {
    all.footprint = footprint_of(
        *model->shape, parse_number<int>(service.setting("context")).value_or(model->seq_len),
        own.concurrency);
  }

  const spec::GpuNeed need =
      spec::parse_gpu_need(service.setting("gpus")).value_or(spec::GpuNeed{});
  if (!all.footprint && need.count > 0)
    all.warnings.push_back({.what = "whether it fits is not known: " +
                                    (model ? model->why_shapeless : model.error().what)});
  all.candidates.push_back({service.service, service.region, service.setting("instance_type"),
                            to_string(need), TRY(scene.adapter_for(service))->price(service)});
  for (const Kind& kind : all_kinds()) {
    if (kind.name != service.kind || kind.cloud.empty() || kind.service == service.service)
      continue;
    if (auto other = offer_at(*TRY(scene.catalog()), kind, need, all))
      all.candidates.push_back(std::move(*other));
  }
  if (!all.footprint) return all;
  for (Candidate& each : all.candidates) weigh(each, *all.footprint);
  if (all.candidates.front().fits == false)
    all.warnings.push_back(misfit(all.candidates.front(), *all.footprint));
  return all;
}

}  // namespace muster::resources::services
