// A managed online endpoint of Azure ML. Each version is an environment, a model and a deployment.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "base/text.h"
#include "clouds/azure/periods.h"
#include "clouds/calls.h"
#include "gateway/gateway.h"
#include "resources/azure/autoscale.h"
#include "resources/azure/kinds.h"
#include "resources/azure/workspaces.h"
#include "resources/scene.h"
#include "resources/services/managed.h"
#include "resources/services/service_adapter.h"
#include "resources/services/weights.h"
#include "targets/azure/container.h"

namespace muster::resources::azure {
namespace {

using namespace std::chrono_literals;
using namespace services;
using Json = nlohmann::ordered_json;

constexpr apis::Api api = apis::machine_learning;
constexpr const char* pull_role = "7f951dda-4ed3-4680-a7ca-43fe172d538d";  // AcrPull.
constexpr Millis longest_request = 180s;
constexpr int most_probes = 100;

std::string deployment_of(const std::string& version) { return "v" + version; }

std::string id_in_workspace(const Resource& service, const std::string& rest) {
  return workspace_id(service) + "/" + rest;
}
/// An endpoint's name is in its URL, and so must be unique among all of a region's customers.
std::string endpoint_id(const Resource& service) {
  return id_in_workspace(service, fmt::format("onlineEndpoints/{:.23}-{:.8}", service.name,
                                              digest_of(workspace_id(service) + service.name)));
}
std::string deployment_id(const Resource& service, const std::string& version) {
  return endpoint_id(service) + "/deployments/" + deployment_of(version);
}
/// `kind` is "models" or "environments".
std::string versions_id(const Resource& service, std::string_view kind) {
  return id_in_workspace(service, fmt::format("{}/muster-{}/versions", kind, service.name));
}

/// Azure's defaults allow a replica one request at a time, and five seconds for that.
Json deployment_for(const Resource& service, const std::string& model) {
  const Definition own = Definition::of(service);
  const Millis probe_period = std::max<Millis>(own.startup / most_probes + 1s, 10s);
  Json properties{{"endpointComputeType", "Managed"},
                  {"instanceType", service.setting("instance_type")},
                  {"environmentId", versions_id(service, "environments") + "/" + own.version},
                  {"requestSettings",
                   {{"maxConcurrentRequestsPerInstance", own.concurrency},
                    {"requestTimeout", apis::period_text(std::min(own.timeout, longest_request))}}},
                  {"readinessProbe",
                   {{"period", apis::period_text(probe_period)},
                    {"timeout", "PT5S"},
                    {"failureThreshold", std::max<std::int64_t>(own.startup / probe_period, 1)}}}};
  if (!model.empty()) properties["model"] = model;
  return {{"location", service.region},
          {"kind", "Managed"},
          {"sku", {{"name", "Default"}, {"capacity", own.scale.replicas.least}}},
          {"properties", properties}};
}

Json environment_for(const std::string& image) {
  const auto route = [](const char* path) { return Json{{"path", path}, {"port", bridge_port}}; };
  const Json routes{{"livenessRoute", route(gateway::alive_path)},
                    {"readinessRoute", route(gateway::ready_path)},
                    {"scoringRoute", route(gateway::predict_path)}};
  return {{"properties", {{"image", image}, {"osType", "Linux"}, {"inferenceConfig", routes}}}};
}

class AzureMl final : public Platform {
 public:
  explicit AzureMl(const Scene& scene) : scene_(scene), account_(scene.context().env) {}

  Result<> read(const Declaration& declaration, Resource& service) const override {
    TRY(read_workspace(declaration, service));
    return read_managed(declaration, scene_, TRY(account_.home_region()), service);
  }
  Result<> settle(Resource& service) const override {
    return settle_workspace(scene_, account_, service);
  }
  Price price(const Resource& service) const override { return price_of_replicas(scene_, service); }

  Result<std::optional<Endpoint>> find(const Resource& service) const override {
    const Subscription subscription = TRY(account_.subscription_of(service));
    const Document found = TRY(subscription.find(api, endpoint_id(service)));
    if (found.children.empty()) return std::nullopt;
    const Sighting seen = sighting_of(found);
    Endpoint endpoint{seen.owner, found["properties"]["scoringUri"].text, seen.condition,
                      seen.trouble};
    for (const Document& each :
         TRY(subscription.session->list({api, "GET", endpoint_id(service) + "/deployments"}))) {
      const std::string& name = each["name"].text;
      const Sighting::Condition condition = sighting_of(each).condition;
      if (condition == Sighting::Condition::changing) endpoint.condition = condition;
      const int count = parse_number<int>(each["sku"]["capacity"].text).value_or(0);
      const std::string version = name.substr(name.starts_with('v') ? 1 : 0);
      endpoint.releases.push_back(
          {.version = version,
           .share = parse_number<int>(found["properties"]["traffic"][name].text).value_or(0),
           .is_ready = condition == Sighting::Condition::sound,
           .scale = TRY(autoscale(subscription, service, version).find())
                        .value_or(Scale{{count, count}}),
           .replicas = count});
    }
    return endpoint;
  }

  Result<> launch(const Resource& service, bool /*is_canary*/) const override {
    const Subscription subscription = TRY(account_.subscription_of(service));
    const Definition own = Definition::of(service);
    const std::string model = TRY(register_model(subscription, service));
    const Resource registry = TRY(image_home(service).open());
    const std::string environment = versions_id(service, "environments") + "/" + own.version;
    // A version of an environment cannot be changed.
    const std::string image = TRY(publish_image(scene_, service, &registry,
                                                {model.empty() ? "" : "$AZUREML_MODEL_DIR", true}));
    if (TRY(subscription.find(api, environment)).children.empty())
      TRY(subscription.session->send({api, "PUT", environment,
                                      environment_for(image.substr(0, image.find('@')) + ":" +
                                                      service.name + "-" + own.version)
                                          .dump()}));
    if (TRY(subscription.find(api, endpoint_id(service))).children.empty()) TRY(route(service, {}));

    const std::string principal =
        TRY(subscription.find(api, endpoint_id(service)))["identity"]["principalId"].text;
    const Json assignment{
        {"roleDefinitionId", subscription.scope() + apis::authorization.path(fmt::format(
                                                        "roleDefinitions/{}", pull_role))},
        {"principalId", principal},
        {"principalType", "ServicePrincipal"}};
    TRY(subscription.session->send({apis::authorization, "PUT", assignment_id(registry, principal),
                                    Json{{"properties", assignment}}.dump()},
                                   "RoleAssignmentExists"));
    return apis::complete(
        *subscription.session,
        {api, "PUT", deployment_id(service, own.version), deployment_for(service, model).dump()},
        own.startup + patience);
  }

  Result<> scale(const Resource& service, const std::string& version, Scale scale) const override {
    const Subscription subscription = TRY(account_.subscription_of(service));
    const Autoscale own = autoscale(subscription, service, version);
    if (!scale.is_elastic()) TRY(own.remove());
    const std::string id = deployment_id(service, version);
    const int now =
        parse_number<int>(TRY(subscription.find(api, id))["sku"]["capacity"].text).value_or(0);
    if (const int count = std::clamp(now, scale.replicas.least, scale.replicas.most);
        count != now) {
      const Json body{{"sku", {{"name", "Default"}, {"capacity", count}}}};
      TRY(account_.complete(service, {api, "PATCH", id, body.dump()}));
    }
    return scale.is_elastic() ? own.set(scale, service.region, rental_for(service).gpus > 0)
                              : Result<>();
  }

  /// It also makes the endpoint. Its keys are Azure's own.
  Result<> route(const Resource& service, const Shares& shares) const override {
    Json traffic = Json::object();
    for (const Release& each : TRY(find(service)).value_or(Endpoint{}).releases)
      traffic[deployment_of(each.version)] =
          shares.contains(each.version) ? shares.at(each.version) : 0;
    const Json body{{"location", service.region},
                    {"tags", {{owner_tag, scene_.installation()}, {name_tag, service.name}}},
                    {"identity", {{"type", "SystemAssigned"}}},
                    {"properties", {{"authMode", "Key"}, {"traffic", traffic}}}};
    return account_.complete(service, {api, "PUT", endpoint_id(service), body.dump()});
  }

  Result<> keep_only(const Resource& service, const Shares& kept) const override {
    const Subscription subscription = TRY(account_.subscription_of(service));
    for (const Release& each : TRY(find(service)).value_or(Endpoint{}).releases) {
      if (kept.contains(each.version)) continue;
      TRY(autoscale(subscription, service, each.version).remove());
      TRY(account_.complete(service, {api, "DELETE", deployment_id(service, each.version)}));
    }
    remove_assets(subscription, service, kept);
    return {};
  }

  /// An endpoint takes its deployments with it, but not their autoscale settings.
  Result<> close(const Resource& service) const override {
    const Subscription subscription = TRY(account_.subscription_of(service));
    if (const std::optional<Endpoint> endpoint = TRY(find(service))) {
      for (const Release& each : endpoint->releases)
        TRY(autoscale(subscription, service, each.version).remove());
      const std::string principal =
          TRY(subscription.find(api, endpoint_id(service)))["identity"]["principalId"].text;
      const Resource* named = service.referent("registry");
      TRY(subscription.session->send(
          {apis::authorization, "DELETE",
           assignment_id(named != nullptr ? *named : own_registry(service), principal)},
          apis::missing_codes));
      TRY(account_.complete(service, {api, "DELETE", endpoint_id(service)}));
    }
    remove_assets(subscription, service, {});
    TRY(image_home(service).remove());
    const targets::azure::Wallet wallet(scene_.home().target("azure") / "passes");
    return targets::azure::Container(subscription.session, wallet,
                                     TRY(datastore_of(subscription, service)).uri)
        .remove_all("muster/" + staging_prefix(service) + "/");
  }

  Result<std::vector<Resource>> search(const Resource& pattern) const override {
    return search_workspaces(account_, pattern, "onlineEndpoints");
  }

  Result<Logs> logs(const Resource& service, const std::string& version) const override {
    const Json query{{"containerType", "InferenceServer"}, {"tail", most_log_lines}};
    const Document reply =
        TRY(TRY(account_.subscription_of(service))
                .session->send(
                    {api, "POST", deployment_id(service, version) + "/getLogs", query.dump()},
                    apis::missing_codes));
    return Logs{{deployment_of(version), lines_of(reply["content"].text)}};
  }

  Result<net::Response> call(const Resource& service, const Question& question,
                             const net::Sink& sink) const override {
    TRY(refuse_other_paths(service, question));
    const auto session = TRY(account_.subscription_of(service)).session;
    const std::string url =
        TRY(session->send({api, "GET", endpoint_id(service)}))["properties"]["scoringUri"].text;
    const std::string key =
        TRY(session->send({api, "POST", endpoint_id(service) + "/listKeys"}))["primaryKey"].text;
    return net::stream(
        {"POST",
         url,
         {{"authorization", "Bearer " + key}, {"content-type", question.content_type}},
         question.body,
         Definition::of(service).timeout},
        scene_.context().env, sink);
  }

 private:
  /// A registry's name is unique in all of Azure.
  static Resource own_registry(const Resource& service) {
    return {"registry", fmt::format("muster{:.18}", digest_of(endpoint_id(service))),
            "azure",    service.region,
            "",         service.scope};
  }
  ImageHome image_home(const Resource& service) const {
    return {scene_, service, own_registry(service)};
  }

  static std::string assignment_id(const Resource& registry, const std::string& principal) {
    const std::string scope =
        id_of(registry, {"Microsoft.ContainerRegistry"}, "registries/" + registry.name);
    return scope +
           apis::authorization.path("roleAssignments/" + clouds::uuid_of(scope + principal));
  }

  static Autoscale autoscale(const Subscription& subscription, const Resource& service,
                             const std::string& version) {
    return {subscription,
            id_of(service, monitor, "autoscalesettings/" + name_of_version(service, version)),
            deployment_id(service, version)};
  }

  static Result<targets::azure::ml::Datastore> datastore_of(const Subscription& subscription,
                                                            const Resource& service) {
    return targets::azure::ml::find_datastore(subscription, {workspace_id(service), service.region},
                                              "");
  }

  /// Gives its id; empty if there are no weights. A model's files must be in a datastore.
  Result<std::string> register_model(const Subscription& subscription,
                                     const Resource& service) const {
    if (const auto model = Weights::of(service).model()) {
      const std::vector<std::string_view> parts = split(*model, ':');
      if (parts.size() != 2) return bad_input("a model of Azure ML is named NAME:VERSION");
      return id_in_workspace(service, fmt::format("models/{}/versions/{}", parts[0], parts[1]));
    }
    std::string location = TRY(locate_weights(scene_, service));
    std::string id = versions_id(service, "models") + "/" + service.setting("version");
    if (location.empty()) return "";
    if (!TRY(subscription.find(api, id)).children.empty()) return id;
    const targets::azure::ml::Datastore store = TRY(datastore_of(subscription, service));
    if (!location.starts_with(store.uri + "/"))
      location = TRY(stage_weights(scene_, service, location,
                                   store.uri + "/muster/" + staging_prefix(service)));
    const std::string uri = fmt::format(
        "azureml://subscriptions/{}/resourceGroups/{}/workspaces/{}/datastores/{}/paths{}",
        subscription.id, service.scoped("resource_group"), service.scoped("workspace"), store.name,
        location.substr(store.uri.size()));
    TRY(subscription.session->send(
        {api, "PUT", id,
         Json{{"properties", {{"modelType", "custom_model"}, {"modelUri", uri}}}}.dump()}));
    return id;
  }

  /// They cost nothing, and a workspace may allow them only to be archived.
  static void remove_assets(const Subscription& subscription, const Resource& service,
                            const Shares& kept) {
    for (const char* kind : {"models", "environments"}) {
      const std::string all = versions_id(service, kind);
      for (const Document& each :
           subscription.session->list({api, "GET", all}).value_or(std::vector<Document>())) {
        if (!kept.contains(each["name"].text))
          std::ignore = subscription.session->send({api, "DELETE", all + "/" + each["name"].text});
      }
    }
  }

  const Scene& scene_;
  AzureAccount account_;
};

}  // namespace

constinit const Kind endpoint = service_kind(
    {.service = "azureml",
     .cloud = "azure",
     .example = "azureml/eastus",
     .fields = "engine instance_type registry resource_group secrets subscription workspace",
     .unfit_types = "Standard_B2s Standard_D2s_v5 Standard_D4s_v5",
     .open = open_on<AzureMl>});

}  // namespace muster::resources::azure
