#include <fmt/core.h>

#include "foreign/serving.h"
#include "foreign/skypilot/task.h"

namespace muster::foreign::skypilot {
namespace {

Result<> read_probe(const Field& probe, const Variables& variables, Draft& draft) {
  const Field path = probe.is_map() ? TRY(probe.require("path")) : probe;
  const std::string text = TRY(filled_in(path, variables));
  draft.set({"health"}, text, path);
  if (!probe.is_map()) return {};

  TRY(draft.account_for(
      probe, "path post_data initial_delay_seconds",
      {{"timeout_seconds endpoint_probe_interval_seconds consecutive_failure_threshold_timeout",
        Gap::harmless, ""},
       {"headers", Gap::fatal,
        "probe a path that needs none; the service has a token of its own"}}));
  if (const auto delay = stated(probe, "initial_delay_seconds"))
    draft.set({"startup"}, TRY(delay->text()) + "s", *delay);
  const auto body = stated(probe, "post_data");
  if (!body) return {};
  if (!text.starts_with("/v1/"))
    return body->refuse_key("a probe cannot post", "probe a path that answers a GET");
  serve_openai_routes(text, path, draft);
  draft.warn(path, "a probe cannot post, so it gets `/v1/models` in place of this");
  return {};
}

Result<> read_policy(const Field& policy, Draft& draft) {
  TRY(draft.account_for(
      policy, "min_replicas max_replicas",
      {{"target_qps_per_replica upscale_delay_seconds downscale_delay_seconds num_overprovision",
        Gap::harmless, "replicas are kept 70% busy"},
       {"dynamic_ondemand_fallback base_ondemand_fallback_replicas spot_placer", Gap::harmless,
        "replicas run on demand"}}));
  const Field least = TRY(policy.require("min_replicas"));
  return set_replicas(least, stated(policy, "max_replicas").value_or(least), draft);
}

}  // namespace

Result<> read_service(const Field& service, const Variables& variables, Draft& draft) {
  if (draft.kind() == Kind::job) {
    draft.warn(Field(service.key(), service.key()),
               "this runs once as a job, as under `sky launch`, and `service` is left out",
               "`muster apply` keeps it up as a service");
    return {};
  }
  TRY(draft.account_for(
      service, "readiness_probe replicas replica_policy ports",
      {{"load_balancing_policy load_balancer", Gap::harmless,
        "requests go to the least busy replica"},
       {"tls", Gap::fatal, "remove it: the clouds' endpoints have certificates of their own"},
       {"pool workers", Gap::fatal, "declare a `kind: pool`"}}));
  draft.copy(service, "ports", {"port"});
  if (const auto replicas = stated(service, "replicas"))
    TRY(set_replicas(*replicas, *replicas, draft));
  if (const auto policy = stated(service, "replica_policy")) TRY(read_policy(*policy, draft));
  draft.warn(Field(service.key(), service.key()),
             "requests need the service's token, which SkyPilot's do not",
             "`muster call` sends it");
  return read_probe(TRY(service.require("readiness_probe")), variables, draft);
}

}  // namespace muster::foreign::skypilot
