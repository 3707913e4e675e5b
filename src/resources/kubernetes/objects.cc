#include "resources/kubernetes/objects.h"

#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "gateway/gateway.h"
#include "resources/services/bridged_image.h"
#include "spec/gpu.h"
#include "targets/kubernetes/manifests.h"
#include "targets/kubernetes/nodes.h"

namespace muster::resources::kubernetes {
namespace {

using namespace std::chrono_literals;
namespace k8s = targets::kubernetes;
using services::Definition;

constexpr std::string_view option_prefix = "kubernetes.";

targets::Options options_of(const Resource& service) {
  spec::Block block;
  for (const auto& [key, value] : service.settings) {
    if (key.starts_with(option_prefix))
      block[key.substr(option_prefix.size())] = Json::parse(value).get<std::vector<std::string>>();
  }
  return {block, {}};
}

Json probe(const char* path, int period_seconds) {
  return {{"httpGet", {{"path", path}, {"port", services::bridge_port}}},
          {"periodSeconds", period_seconds},
          {"timeoutSeconds", 5}};
}

Json encoded(const Environment& values) {
  Json data = Json::object();
  for (const auto& [name, value] : values) data[name] = to_base64(value);
  return data;
}

}  // namespace

Json Objects::envelope(const char* api, const char* kind, const std::string& name,
                       const std::string& version) const {
  Json labels{{owner_tag, owner}, {service_label, service.name}};
  if (!version.empty()) labels[version_label] = version;
  return {{"apiVersion", api}, {"kind", kind}, {"metadata", {{"name", name}, {"labels", labels}}}};
}

Json Objects::front(const services::Shares& shares) const {
  Json object = envelope("v1", "Service", service.name, "");
  object["metadata"]["annotations"][shares_annotation] = Json(shares).dump();
  object["spec"] = {
      {"selector", {{service_label, service.name}}},
      {"ports",
       Json::array({{{"name", "http"}, {"port", 80}, {"targetPort", services::bridge_port}}})}};
  if (shares.size() < 2)
    object["spec"]["selector"][version_label] = shares.empty() ? "none" : shares.begin()->first;
  return object;
}

Json Objects::token_secret(const std::string& token) const {
  Json object = envelope("v1", "Secret", token_name(), "");
  object["data"] = encoded({{protocol::token_variable, token}});
  return object;
}

Json Objects::version_secret(const Environment& variables) const {
  const std::string version = service.setting("version");
  Json object = envelope("v1", "Secret", name_of(version), version);
  object["data"] = encoded(variables);
  return object;
}

Json Objects::pull_secret(const std::string& config) const {
  const std::string version = service.setting("version");
  Json object = envelope("v1", "Secret", name_of(version) + "-pull", version);
  object.update({{"type", "kubernetes.io/dockerconfigjson"},
                 {"data", encoded({{".dockerconfigjson", config}})}});
  return object;
}

Json Objects::deployment(const std::string& image) const {
  const Definition own = Definition::of(service);
  const targets::Options options = options_of(service);
  Json object = envelope("apps/v1", "Deployment", name_of(own.version), own.version);
  // The bridge ends itself if the server stays unhealthy. An autoscaler's load is a share of the
  // CPUs asked for.
  Json container{{"name", k8s::container_name},
                 {"image", image},
                 {"ports", Json::array({{{"containerPort", services::bridge_port}}})},
                 {"envFrom", Json::array({{{"secretRef", {{"name", name_of(own.version)}}}}})},
                 {"readinessProbe", probe(gateway::ready_path, 2)},
                 {"livenessProbe", probe(gateway::alive_path, 10)},
                 {"resources", {{"requests", {{"cpu", service.setting("cpus")}}}}},
                 {"volumeMounts", Json::array({{{"name", "shm"}, {"mountPath", "/dev/shm"}}})}};
  // By its key, so that the pod cannot start without it.
  const Json token{{"secretKeyRef", {{"name", token_name()}, {"key", protocol::token_variable}}}};
  if (own.needs_token)
    container["env"] = Json::array({{{"name", protocol::token_variable}, {"valueFrom", token}}});
  Json tolerations = k8s::tolerations_in(options);
  if (const int gpus =
          spec::parse_gpu_need(service.setting("gpus")).value_or(spec::GpuNeed{}).count;
      gpus > 0) {
    container["resources"]["limits"][k8s::gpu_resource] = gpus;
    tolerations.push_back({{"key", k8s::gpu_resource}, {"operator", "Exists"}});
  }
  Json pod{{"metadata", {{"labels", object["metadata"]["labels"]}}},
           {"spec",
            {{"enableServiceLinks", false},
             {"terminationGracePeriodSeconds", own.timeout / 1s + 10},
             {"nodeSelector", k8s::node_selector_in(options)},
             {"tolerations", tolerations},
             {"volumes", Json::array({{{"name", "shm"}, {"emptyDir", {{"medium", "Memory"}}}}})},
             {"containers", Json::array({container})}}}};
  if (!service.setting("username").empty())
    pod["spec"]["imagePullSecrets"] = Json::array({{{"name", name_of(own.version) + "-pull"}}});
  k8s::apply_pod_patch(options, pod);
  object["spec"] = {
      {"replicas", own.scale.replicas.least},
      {"selector",
       {{"matchLabels", {{service_label, service.name}, {version_label, own.version}}}}},
      {"template", pod}};
  return object;
}

Json Objects::autoscaler(const std::string& version, services::Scale scale) const {
  Json object = envelope("autoscaling/v2", "HorizontalPodAutoscaler", name_of(version), version);
  const Json metric{{"type", "Resource"},
                    {"resource",
                     {{"name", "cpu"},
                      {"target", {{"type", "Utilization"}, {"averageUtilization", scale.load}}}}}};
  object["spec"] = {
      {"scaleTargetRef",
       {{"apiVersion", "apps/v1"}, {"kind", "Deployment"}, {"name", name_of(version)}}},
      {"minReplicas", scale.replicas.least},
      {"maxReplicas", scale.replicas.most},
      {"metrics", Json::array({metric})}};
  return object;
}

}  // namespace muster::resources::kubernetes
