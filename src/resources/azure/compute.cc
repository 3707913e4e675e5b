// A compute cluster of Azure ML. Its scope has its `workspace`.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/units.h"
#include "clouds/azure/periods.h"
#include "resources/azure/kinds.h"
#include "resources/azure/workspaces.h"
#include "resources/machines.h"
#include "targets/azure/azure_target.h"

namespace muster::resources::azure {
namespace {

using namespace std::chrono_literals;
using Json = nlohmann::ordered_json;

constexpr apis::Api api = apis::machine_learning;
constexpr std::string_view service = "azureml";

Json scale_of(const Resource& pool) {
  const Bounds bounds = Bounds::of(pool);
  return {{"minNodeCount", bounds.least},
          {"maxNodeCount", bounds.most},
          {"nodeIdleTimeBeforeScaleDown",
           apis::period_text(parse_duration(pool.setting("idle")).value_or(0s))}};
}

class ComputeCluster final : public AzureAdapter {
 public:
  using AzureAdapter::AzureAdapter;

  Result<> read(const Declaration& declaration, Resource& pool) const override {
    TRY(declaration.check_name(3, 24));
    TRY(read_workspace(declaration, pool));
    TRY(read_nodes(declaration, pool));
    TRY(read_machine_type(declaration, scene_, service, pool));
    TRY(read_idle(declaration, pool, 1s));
    TRY(declaration.copy("subnet", pool.settings, [](const spec::Field& field) {
      return targets::azure::read_subnet(field).map(to_lower);
    }));
    declaration.restore(pool.settings, {{"subnet", ""}});
    return {};
  }

  Result<> settle(Resource& pool) const override { return settle_workspace(scene_, *this, pool); }

  Result<std::optional<Sighting>> look(const Resource& pool) const override {
    const Document found = TRY(find(pool));
    if (found.children.empty()) return std::nullopt;
    const Document& own = found["properties"]["properties"];
    const Document& scale = own["scaleSettings"];
    const Bounds bounds{parse_number<int>(scale["minNodeCount"].text).value_or(0),
                        parse_number<int>(scale["maxNodeCount"].text).value_or(0)};
    const Millis idle = apis::parse_period(scale["nodeIdleTimeBeforeScaleDown"].text).value_or(0s);
    Sighting seen = sighting_of(found);
    seen.settings = {{"instance_type", spelling_of(scene_, service, pool, own["vmSize"].text)},
                     {"spot", own["vmPriority"].text == "LowPriority" ? "true" : "false"},
                     {"nodes", bounds.text()},
                     {"idle", idle_text(idle)},
                     {"subnet", to_lower(own["subnet"]["id"].text)}};
    seen.outputs["where"] = "pool/" + pool.name;
    return seen;
  }

  /// A patch changes nothing but the scale.
  Result<> make(const Resource& pool, const std::optional<Sighting>& seen) const override {
    if (seen) {
      const Json body{{"properties", {{"properties", {{"scaleSettings", scale_of(pool)}}}}}};
      return complete(pool, {api, "PATCH", own_id(pool), body.dump()});
    }
    Json own{{"vmSize", pool.setting("instance_type")},
             {"vmPriority", pool.setting("spot") == "true" ? "LowPriority" : "Dedicated"},
             {"osType", "Linux"},
             {"remoteLoginPortPublicAccess", "Disabled"},
             {"scaleSettings", scale_of(pool)}};
    if (!pool.setting("subnet").empty()) own["subnet"]["id"] = pool.setting("subnet");
    const Json body{{"location", pool.region},
                    {"tags", {{owner_tag, installation()}}},
                    {"properties", {{"computeType", "AmlCompute"}, {"properties", own}}}};
    return complete(pool, {api, "PUT", own_id(pool), body.dump()});
  }

  Result<std::string> contents(const Resource& pool) const override {
    const Document own = TRY(find(pool))["properties"]["properties"];
    const auto count = [](const Document& number) {
      return parse_number<int>(number.text).value_or(0);
    };
    if (const int busy = count(own["nodeStateCounts"]["runningNodeCount"]); busy > 0)
      return "live runs on " + counted(busy, "node");
    const int target = count(own["targetNodeCount"]);
    const bool is_growing = target > count(own["currentNodeCount"]) ||
                            count(own["nodeStateCounts"]["preparingNodeCount"]) > 0;
    return is_growing && target > count(own["scaleSettings"]["minNodeCount"])
               ? "runs that await its nodes"
               : "";
  }

  Result<> remove(const Resource& pool) const override {
    return complete(pool,
                    {api, "DELETE", own_id(pool), "", {{"underlyingResourceAction", "Delete"}}});
  }

  Result<std::vector<Resource>> search(const Resource& pattern) const override {
    return search_workspaces(*this, pattern, "computes");
  }

  Price price(const Resource& pool) const override {
    return price_of_machines(scene_, service, pool);
  }

  JobFields for_job(const Resource& pool, const std::string& /*field*/) const override {
    JobFields fields{.demands = {{"where", pool.where()}, {"azureml.compute", pool.name}},
                     .defaults = job_defaults_for(pool)};
    for (const auto& [key, value] : pool.scope) fields.demands["azureml." + key] = value;
    fields.defaults["spot"] = pool.setting("spot");
    return fields;
  }

 private:
  static std::string own_id(const Resource& pool) {
    return workspace_id(pool) + "/computes/" + pool.name;
  }
  Result<Document> find(const Resource& pool) const {
    return TRY(subscription_of(pool)).find(api, own_id(pool));
  }
};

}  // namespace

constinit const Kind compute{
    .name = "pool",
    .service = "azureml",
    .cloud = "azure",
    .example = "azureml/eastus",
    .fields = "gpus idle instance_type nodes resource_group spot subnet subscription workspace",
    .fixed = "instance_type spot subnet",
    .can_be_retagged = false,
    .open = open_as<ComputeCluster>};

}  // namespace muster::resources::azure
