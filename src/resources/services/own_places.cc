#include "resources/services/own_places.h"

#include "gateway/gateway.h"
#include "resources/scene.h"
#include "resources/services/weights.h"
#include "spec/gpu.h"

namespace muster::resources::services {

Result<> read_own_needs(const Declaration& declaration, Resource& service) {
  if (Weights::of(service).model()) {
    return TRY(declaration.fields.require("weights"))
        .refuse(service.service + " has no registered models",
                "name a bucket's path, a folder or a run");
  }
  return declaration.copy("gpus", service.settings, [](const spec::Field& field) {
    return field.as(spec::parse_gpu_need).map([](const spec::GpuNeed& need) {
      return to_string(need);
    });
  });
}

Price price_at(std::optional<double> usd_per_replica_hour, const Resource& service) {
  if (!usd_per_replica_hour) return {.is_known = false};
  const Bounds replicas = Definition::of(service).scale.replicas;
  return {*usd_per_replica_hour * replicas.least, *usd_per_replica_hour * replicas.most};
}

Result<net::Response> call_gateway(const Scene& scene, const Resource& service,
                                   const std::string& url, const std::string& token,
                                   const Question& question, const net::Sink& sink) {
  const bool only_asks = !question.path.empty() && question.body.empty();
  net::Request request{.method = only_asks ? "GET" : "POST",
                       .url = url + (question.path.empty() ? gateway::predict_path : question.path),
                       .headers = {{"content-type", question.content_type}},
                       .body = question.body,
                       // It may wait that long for a replica, and then for its answer.
                       .patience = 2 * Definition::of(service).timeout + std::chrono::seconds(5),
                       .skips_proxy = true};
  if (Definition::of(service).needs_token) request.headers["authorization"] = "Bearer " + token;
  return net::stream(request, scene.context().env, sink);
}

}  // namespace muster::resources::services
