// An endpoint of Vertex AI. Each version is a model, deployed under the version as its id.

#include <ranges>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "gateway/gateway.h"
#include "resources/gcp/gcp_adapter.h"
#include "resources/gcp/kinds.h"
#include "resources/scene.h"
#include "resources/services/managed.h"
#include "resources/services/service_adapter.h"
#include "resources/services/weights.h"
#include "targets/gcp/gcp_target.h"
#include "targets/gcp/vertex/definition.h"

namespace muster::resources::gcp {
namespace {

using namespace std::chrono_literals;
using namespace services;
using Json = nlohmann::ordered_json;
using targets::gcp::Bucket;

constexpr clouds::gcp::Api logging{"logging", "v2/"};
constexpr Millis longest_deployment = 2h;
constexpr int shared_memory_mb = 1024;

int number_in(const Document& value) { return parse_number<int>(value.text).value_or(0); }

std::string location_of(const Resource& service) {
  return fmt::format("projects/{}/locations/{}", service.scoped("project"), service.region);
}
std::string path_of(const Resource& service) {
  return location_of(service) + "/endpoints/" + service.name;
}
std::string model_of(const Resource& service, const std::string& version) {
  return location_of(service) + "/models/" + name_of_version(service, version);
}

Call request(const Resource& service, const char* action, const char* method, std::string path,
             const Json& body = {}, net::Fields query = {}) {
  return {clouds::gcp::aiplatform, action,           method,
          std::move(path),         std::move(query), body.is_null() ? "" : body.dump(),
          service.region};
}

Json resources_of(const Resource& service, Scale scale) {
  const spec::Rental rental = rental_for(service);
  Json resources{{"machineSpec", {{"machineType", rental.instance_type}}},
                 {"minReplicaCount", scale.replicas.least},
                 {"maxReplicaCount", scale.replicas.most}};
  if (rental.gpus > 0)
    resources["machineSpec"].update(
        {{"acceleratorType", targets::gcp::vertex::accelerator_of(rental)},
         {"acceleratorCount", rental.gpus}});
  if (!scale.is_elastic()) return resources;
  // One that is left out would still count, at 60%.
  for (const std::string_view metric : {"cpu/utilization", "accelerator/duty_cycle"}) {
    if (rental.gpus == 0 && metric != "cpu/utilization") continue;
    resources["autoscalingMetricSpecs"].push_back(
        {{"metricName", fmt::format("aiplatform.googleapis.com/prediction/online/{}", metric)},
         {"target", scale.load}});
  }
  return resources;
}

Release release_of(const Document& deployed, const Document& split) {
  const Document& resources = deployed["dedicatedResources"];
  const int least = number_in(resources["minReplicaCount"]);
  // Only one whose deployment has succeeded is listed.
  return {.version = deployed["id"].text,
          .share = number_in(split[deployed["id"].text]),
          .is_ready = true,
          .scale = {{least, std::max(number_in(resources["maxReplicaCount"]), least)},
                    number_in(resources["autoscalingMetricSpecs"][""]["target"])},
          .replicas = parse_number<int>(deployed["status"]["availableReplicaCount"].text)};
}

class Vertex final : public Platform {
 public:
  explicit Vertex(const Scene& scene) : scene_(scene), account_(scene.context().env) {}

  Result<> read(const Declaration& declaration, Resource& service) const override {
    TRY(declaration.copy("project", service.scope, targets::gcp::read_project));
    TRY(declaration.copy("service_account", service.settings, targets::gcp::read_service_account));
    return read_managed(declaration, scene_, TRY(account_.home_region()), service);
  }
  Result<> settle(Resource& service) const override { return account_.settle(service); }
  Price price(const Resource& service) const override { return price_of_replicas(scene_, service); }

  Result<std::optional<Endpoint>> find(const Resource& service) const override {
    const Project project = TRY(account_.project_of(service));
    const auto found =
        TRY(project.find(request(service, "endpoints.get", "GET", path_of(service))));
    if (!found) return std::nullopt;
    Endpoint endpoint{.owner = (*found)["labels"][owner_tag].text};
    endpoint.url = TRY(
        project.session->url_of(request(service, "", "POST", path_of(service) + ":rawPredict")));
    for (const Document& each : (*found)["deployedModels"].children)
      endpoint.releases.push_back(release_of(each, (*found)["trafficSplit"]));
    for (const Document& operation : TRY(project.session->list(
             request(service, "operations.list", "GET", path_of(service) + "/operations"),
             "operations"))) {
      if (operation["done"].text != "true") endpoint.condition = Sighting::Condition::changing;
    }
    return endpoint;
  }

  Result<> launch(const Resource& service, bool /*is_canary*/) const override {
    const Project project = TRY(account_.project_of(service));
    const Definition own = Definition::of(service);
    TRY(upload_model(project, service));
    const std::optional<Endpoint> before = TRY(find(service));
    if (!before) {
      TRY(complete(project,
                   request(service, "endpoints.create", "POST", location_of(service) + "/endpoints",
                           {{"displayName", service.name}, {"labels", labels()}},
                           {{"endpointId", service.name}}),
                   taken_codes));
    }
    Json body{{"deployedModel",
               {{"id", own.version},
                {"displayName", name_of_version(service, own.version)},
                {"model", model_of(service, own.version)},
                {"dedicatedResources", resources_of(service, own.scale)}}}};
    if (service.settings.contains("service_account"))
      body["deployedModel"]["serviceAccount"] = service.setting("service_account");
    // "0" stands for the new one. With no split, the traffic stays where it is.
    if (!before || before->releases.empty()) body["trafficSplit"]["0"] = 100;
    Call deployment =
        request(service, "endpoints.deployModel", "POST", path_of(service) + ":deployModel", body);
    deployment.is_repeatable = false;
    return complete(project, deployment, {}, longest_deployment + patience);
  }

  Result<> scale(const Resource& service, const std::string& version, Scale scale) const override {
    const Endpoint endpoint = TRY(find(service)).value_or(Endpoint{});
    const Release* held = endpoint.release(version);
    if (held == nullptr ||
        (held->scale.replicas.text() == scale.replicas.text() && held->scale.load == scale.load))
      return {};
    const Json body{
        {"deployedModel", {{"id", version}, {"dedicatedResources", resources_of(service, scale)}}},
        {"updateMask",
         "dedicatedResources.minReplicaCount,dedicatedResources.maxReplicaCount,"
         "dedicatedResources.autoscalingMetricSpecs"}};
    return complete(TRY(account_.project_of(service)),
                    request(service, "endpoints.mutateDeployedModel", "POST",
                            path_of(service) + ":mutateDeployedModel", body));
  }

  Result<> route(const Resource& service, const Shares& shares) const override {
    TRY(TRY(account_.project_of(service))
            .session->send(request(service, "endpoints.patch", "PATCH", path_of(service),
                                   {{"displayName", service.name}, {"trafficSplit", shares}},
                                   {{"updateMask", "trafficSplit"}})));
    return {};
  }

  /// A model cannot be deleted while it is deployed, nor undeployed from traffic unless it is the
  /// last.
  Result<> keep_only(const Resource& service, const Shares& kept) const override {
    const Project project = TRY(account_.project_of(service));
    std::vector<Release> doomed = TRY(find(service)).value_or(Endpoint{}).releases;
    std::erase_if(doomed, [&](const Release& each) { return kept.contains(each.version); });
    for (const Release& each : doomed) {
      Json body{{"deployedModelId", each.version}};
      if (kept.empty() && &each != &doomed.back())
        body["trafficSplit"][doomed.back().version] = 100;
      TRY(complete(project,
                   request(service, "endpoints.undeployModel", "POST",
                           path_of(service) + ":undeployModel", body),
                   missing_codes));
    }
    const Call listing =
        request(service, "models.list", "GET", location_of(service) + "/models", {},
                {{"filter", fmt::format("labels.{}={}", service_label, service.name)}});
    for (const Document& model : TRY(project.session->list(listing, "models"))) {
      const std::optional<std::string> version = version_in(service, last_part(model["name"].text));
      if (!version || kept.contains(*version)) continue;
      TRY(complete(project,
                   request(service, "models.delete", "DELETE", model_of(service, *version)),
                   missing_codes));
    }
    return {};
  }

  Result<> close(const Resource& service) const override {
    const Project project = TRY(account_.project_of(service));
    TRY(keep_only(service, {}));
    TRY(complete(project, request(service, "endpoints.delete", "DELETE", path_of(service)),
                 missing_codes));
    TRY(image_home(service).remove());
    const Result<> tidied = own_bucket(project, service).remove_all(staging_prefix(service) + "/");
    return tidied || has_code(tidied.error(), missing_codes) ? Result<>() : tidied;
  }

  Result<std::vector<Resource>> search(const Resource& pattern) const override {
    const auto listing = [](const Resource& service) {
      return request(service, "endpoints.list", "GET", location_of(service) + "/endpoints");
    };
    return account_.search_in(pattern, listing, "endpoints");
  }

  Result<Logs> logs(const Resource& service, const std::string& version) const override {
    const Project project = TRY(account_.project_of(service));
    const Json query{
        {"resourceNames", {"projects/" + project.id}},
        {"filter",
         fmt::format(
             R"(resource.type="aiplatform.googleapis.com/Endpoint" AND labels.deployed_model_id="{}")",
             version)},
        {"orderBy", "timestamp desc"},
        {"pageSize", most_log_lines}};
    const Document reply = TRY(
        project.session->send({logging, "entries.list", "POST", "entries:list", {}, query.dump()}));
    Logs all;
    for (const Document& entry : reply["entries"].children | std::views::reverse) {
      all[fmt::format("{}/{}", version, entry["labels"]["replica_id"].text)].push_back(
          entry["textPayload"].text + entry["jsonPayload"]["message"].text);
    }
    return all;
  }

  Result<net::Response> call(const Resource& service, const Question& question,
                             const net::Sink& sink) const override {
    TRY(refuse_other_paths(service, question));
    const auto session = TRY(account_.project_of(service)).session;
    const std::string url =
        TRY(session->url_of(request(service, "", "POST", path_of(service) + ":streamRawPredict")));
    const std::string token = TRY(session->token()).text;
    return net::stream(
        {"POST",
         url,
         {{"authorization", "Bearer " + token}, {"content-type", question.content_type}},
         question.body,
         Definition::of(service).timeout},
        scene_.context().env, sink);
  }

 private:
  static constexpr const char* service_label = "muster-service";

  Json labels() const { return {{owner_tag, scene_.installation()}}; }

  static Bucket own_bucket(const Project& project, const Resource& service) {
    return {project, Bucket::own_name(project.id, service.region)};
  }

  ImageHome image_home(const Resource& service) const {
    return {scene_,
            service,
            {"registry", "muster-" + service.name, "gcp", service.region, "", service.scope}};
  }

  Result<std::string> artifacts_of(const Project& project, const Resource& service) const {
    if (const auto model = Weights::of(service).model()) {
      const std::string path =
          model->starts_with("projects/") ? *model : location_of(service) + "/models/" + *model;
      const std::string uri =
          TRY(project.session->send(request(service, "models.get", "GET", path)))["artifactUri"]
              .text;
      return uri.empty() ? bad_input(fmt::format("the model {} has no files", *model))
                         : Result<std::string>(uri);
    }
    std::string location = TRY(locate_weights(scene_, service));
    if (location.empty() || location.starts_with("gs://")) return location;
    const Bucket bucket = own_bucket(project, service);
    TRY(bucket.make_in(service.region));
    return stage_weights(scene_, service, location, bucket.uri() + "/" + staging_prefix(service));
  }

  Result<> upload_model(const Project& project, const Resource& service) const {
    const Definition own = Definition::of(service);
    if (TRY(project.find(request(service, "models.get", "GET", model_of(service, own.version)))))
      return {};
    const std::string artifacts = TRY(artifacts_of(project, service));
    const Resource registry = TRY(image_home(service).open());
    const std::string image = TRY(
        publish_image(scene_, service, &registry, {artifacts.empty() ? "" : "$AIP_STORAGE_URI"}));
    const std::string name = name_of_version(service, own.version);
    Json model{{"displayName", name},
               {"labels", labels()},
               {"containerSpec",
                {{"imageUri", image},
                 {"ports", Json::array({{{"containerPort", bridge_port}}})},
                 {"healthRoute", gateway::ready_path},
                 {"predictRoute", gateway::predict_path},
                 {"sharedMemorySizeMb", std::to_string(shared_memory_mb)},
                 {"deploymentTimeout",
                  fmt::format("{}s", std::min(own.startup, longest_deployment) / 1s)}}}};
    model["labels"][service_label] = service.name;
    if (!artifacts.empty()) model["artifactUri"] = artifacts;
    return complete(
        project,
        request(service, "models.upload", "POST", location_of(service) + "/models:upload",
                {{"modelId", name}, {"model", model}}),
        taken_codes);
  }

  const Scene& scene_;
  GcpAccount account_;
};

}  // namespace

constinit const Kind endpoint =
    service_kind({.service = "vertex",
                  .cloud = "gcp",
                  .example = "vertex/us-central1",
                  .fields = "engine instance_type project registry secrets service_account",
                  .unfit_types = "e2-medium",
                  .open = open_on<Vertex>});

}  // namespace muster::resources::gcp
