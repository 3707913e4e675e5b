// A node pool of GKE. Its scope has its `cluster`, and that cluster's `location`.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "base/units.h"
#include "resources/gcp/gke.h"
#include "resources/gcp/kinds.h"
#include "resources/gcp/network.h"
#include "resources/machines.h"
#include "targets/gcp/facts.h"
#include "targets/gcp/gcp_target.h"
#include "targets/kubernetes/fabric.h"
#include "targets/rented/settings.h"

namespace muster::resources::gcp {
namespace {

using Json = nlohmann::ordered_json;
using targets::gcp::facts;

constexpr std::string_view service = "gce";
/// A framework's image takes tens of them.
constexpr int usual_disk_gb = 256;
constexpr std::array<std::pair<std::string_view, const char*>, 3> drivers{
    {{"default", "DEFAULT"}, {"latest", "LATEST"}, {"none", "INSTALLATION_DISABLED"}}};

ClusterName cluster_of(const Resource& pool) {
  return {pool.scoped("project"), pool.scoped("location"), pool.scoped("cluster")};
}

std::string path_of(const Resource& pool) {
  return cluster_of(pool).path() + "/nodePools/" + pool.name;
}

/// Those of its cluster's fabric, if its machines have that one.
std::vector<Subnet> fabric_subnets(const Resource& pool) {
  const Resource* cluster = pool.referent("cluster");
  const Resource* network = cluster == nullptr ? nullptr : cluster->referent("network");
  const std::string fabric =
      targets::kubernetes::machine_type_called(pool.setting("instance_type")).fabric;
  if (network == nullptr || network->setting("fabric") != fabric) return {};
  return subnets_of(*network);
}

/// "nvidia-l4:2", or "none".
std::string accelerator_of(const Resource& pool) {
  const std::string gpus = pool.setting("gpus");
  const std::size_t colon = gpus.find(':');
  if (colon == std::string::npos) return "none";
  std::string type = facts().text("gce.accelerator." + pool.setting("instance_type"));
  if (type.empty()) type = facts().text("gce.accelerator." + gpus.substr(0, colon));
  return type + gpus.substr(colon);
}

Result<std::string> read_driver(const spec::Field& field) {
  std::string word = to_lower(TRY(field.text()));
  if (std::ranges::count(drivers, word, &decltype(drivers)::value_type::first) > 0) return word;
  return field.refuse("`driver` is default, latest or none");
}

Result<std::string> read_disk(const spec::Field& field) {
  const std::int64_t gb = (TRY(field.as(parse_size)) + gib - 1) / gib;
  if (gb < 15 || gb > 65'536) return field.refuse("a node's disk has from 15GB to 64TB");
  return fmt::format("{}GB", gb);
}

Json autoscaling_of(const Resource& pool) {
  const Bounds bounds = Bounds::of(pool);
  return {{"enabled", true}, {"minNodeCount", bounds.least}, {"maxNodeCount", bounds.most}};
}

Json config_of(const Resource& pool, const Settings& labels) {
  const std::string type = pool.setting("instance_type");
  const bool needs_hyperdisk = targets::gcp::needs_hyperdisk({.instance_type = type});
  const std::string disk = pool.setting("disk");
  Json config{
      {"machineType", type},
      {"spot", pool.setting("spot") == "true"},
      {"diskSizeGb", parse_number<int>(disk.substr(0, disk.find('G'))).value_or(usual_disk_gb)},
      {"diskType", needs_hyperdisk ? "hyperdisk-balanced" : "pd-balanced"},
      {"gvnic", {{"enabled", true}}},
      {"oauthScopes", default_scopes()},
      {"resourceLabels", labels}};
  if (const std::string accelerator = pool.setting("accelerator"); accelerator != "none") {
    const char* driver = "LATEST";
    for (const auto& [word, value] : drivers) {
      if (word == pool.setting("driver")) driver = value;
    }
    const std::vector<std::string_view> parts = split(accelerator, ':');
    config["accelerators"].push_back(
        {{"acceleratorType", parts.front()},
         {"acceleratorCount", parts.back()},
         {"gpuDriverInstallationConfig", {{"gpuDriverVersion", driver}}}});
  }
  if (!pool.setting("service_account").empty()) {
    config["serviceAccount"] = pool.setting("service_account");
    config["oauthScopes"] = {"https://www.googleapis.com/auth/cloud-platform"};
  }
  if (!pool.setting("reservation").empty()) {
    config["reservationAffinity"] = {{"consumeReservationType", "SPECIFIC_RESERVATION"},
                                     {"key", "compute.googleapis.com/reservation-name"},
                                     {"values", {pool.setting("reservation")}}};
  }
  return config;
}

/// A reservation has a placement of its own.
bool is_compact(const Resource& pool) {
  if (pool.settings.contains("compact")) return pool.setting("compact") == "true";
  const std::string type = pool.setting("instance_type");
  return pool.setting("accelerator") != "none" && pool.setting("reservation").empty() &&
         spec::is_listed(type.substr(0, type.find('-')), facts().text("gce.compact"));
}

std::string definition_of(const Resource& pool, const Settings& labels) {
  Json own{{"name", pool.name},
           {"locations", {pool.zone}},
           {"initialNodeCount", Bounds::of(pool).least},
           {"autoscaling", autoscaling_of(pool)},
           {"config", config_of(pool, labels)}};
  if (is_compact(pool)) own["placementPolicy"]["type"] = "COMPACT";
  for (const Subnet& subnet : fabric_subnets(pool)) {
    own["networkConfig"]["additionalNodeNetworkConfigs"].push_back(
        {{"network", subnet.network}, {"subnetwork", subnet.name}});
  }
  return Json{{"nodePool", own}}.dump();
}

Settings settings_in(const Document& pool) {
  const Document& config = pool["config"];
  const Document& gpu = config["accelerators"][""];
  const auto bound = [&](const char* each, const char* total) {
    const Document& scaling = pool["autoscaling"];
    return parse_number<int>(scaling[each].text + scaling[total].text).value_or(0);
  };
  const Bounds bounds{bound("minNodeCount", "totalMinNodeCount"),
                      bound("maxNodeCount", "totalMaxNodeCount")};
  std::vector<Subnet> subnets;
  for (const Document& each : pool["networkConfig"]["additionalNodeNetworkConfigs"].children)
    subnets.push_back({.name = last_part(each["subnetwork"].text)});
  std::vector<std::string> zones;
  for (const Document& each : pool["locations"].children) zones.push_back(each.text);
  const std::string& account = config["serviceAccount"].text;
  Settings seen{
      {"instance_type", config["machineType"].text},
      {"accelerator", gpu.children.empty()
                          ? "none"
                          : gpu["acceleratorType"].text + ":" + gpu["acceleratorCount"].text},
      {"spot", config["spot"].text == "true" ? "true" : "false"},
      {"nodes", pool["autoscaling"]["enabled"].text == "true" ? bounds.text() : "set by hand"},
      {"disk", config["diskSizeGb"].text + "GB"},
      {"compact", pool["placementPolicy"]["type"].text == "COMPACT" ? "true" : "false"},
      {"networks", names_of(subnets)},
      {"reservation", config["reservationAffinity"]["values"][""].text},
      {"service_account", account == "default" ? "" : account},
      {"zone", join(zones, " ")}};
  for (const auto& [word, value] : drivers) {
    if (gpu["gpuDriverInstallationConfig"]["gpuDriverVersion"].text == value) seen["driver"] = word;
  }
  return seen;
}

class NodePool final : public GkeAdapter {
 public:
  using GkeAdapter::GkeAdapter;

  Result<> read(const Declaration& declaration, Resource& pool) const override {
    TRY(declaration.check_name(1, 40));
    if (pool.name == system_pool)
      return TRY(declaration.fields.require("name")).refuse("a cluster's own pool has this name");
    TRY(read_project(declaration, pool));
    TRY(read_nodes(declaration, pool));
    TRY(read_machine_type(declaration, scene_, service, pool));
    Settings& settings = pool.settings;
    settings["accelerator"] = accelerator_of(pool);
    settings["zone"] = pool.zone;
    TRY(declaration.copy("compact", settings, targets::rented::read_switch));
    TRY(declaration.copy("disk", settings, read_disk));
    TRY(declaration.copy("driver", settings, read_driver));
    TRY(declaration.copy("service_account", settings, targets::gcp::read_service_account));
    TRY(declaration.copy("reservation", settings, [](const spec::Field& field) {
      return targets::gcp::read_path(field, "my-reservation");
    }));
    declaration.restore(settings, {{"compact", is_compact(pool) ? "true" : "false"},
                                   {"disk", fmt::format("{}GB", usual_disk_gb)},
                                   {"driver", "latest"},
                                   {"reservation", ""},
                                   {"service_account", ""}});

    const spec::Field field = TRY(declaration.fields.require("cluster"));
    const Resource* cluster = pool.referent("cluster");
    if (cluster == nullptr) {
      pool.scope["cluster"] = TRY(targets::read_name(field, "", "-", "ml-cluster, or {ref: NAME}"));
      return {};
    }
    if (cluster->zone != pool.zone) return field.refuse("this is in " + cluster->zone);
    if (!cluster->settings.contains("networks"))
      return field.refuse("this was found by its tags, and its fabric is not known",
                          "apply its own file first");
    pool.scope.insert({{"cluster", cluster->name}, {"location", cluster->zone}});
    settings["networks"] = names_of(fabric_subnets(pool));
    return {};
  }

  Result<> settle(Resource& pool) const override {
    TRY(GkeAdapter::settle(pool));
    if (pool.referent("cluster") != nullptr) return {};
    for (const std::string& location : {pool.zone, pool.region}) {
      pool.scope["location"] = location;
      if (TRY(find_cluster(pool, cluster_of(pool)))) return {};
    }
    return bad_input(fmt::format("neither {} nor {} has a cluster called {}", pool.zone,
                                 pool.region, pool.scoped("cluster")),
                     "for one that is declared too, write `cluster: {ref: NAME}`");
  }

  Result<std::optional<Sighting>> look(const Resource& pool) const override {
    const std::optional<Document> found = TRY(find(pool));
    if (!found) return std::nullopt;
    Sighting seen{.owner = (*found)["config"]["resourceLabels"][owner_tag].text,
                  .settings = settings_in(*found),
                  .outputs = {{"where", "pool/" + pool.name}}};
    read_status(*found, seen);
    // GKE goes on filling a pool for which it could not get all the nodes at once.
    if (seen.condition == Sighting::Condition::broken &&
        !TRY(TRY(door_to(pool))->nodes_of(pool.name)).empty())
      seen.condition = Sighting::Condition::sound;
    return seen;
  }

  Result<> make(const Resource& pool, const std::optional<Sighting>& seen) const override {
    const Project project = TRY(project_of(pool));
    if (!seen) {
      return complete(project,
                      {container,
                       "nodePools.create",
                       "POST",
                       cluster_of(pool).path() + "/nodePools",
                       {},
                       definition_of(pool, with_own_label())},
                      taken_codes);
    }
    if (!is_ours(seen->owner)) {
      const Document found = TRY(find(pool)).value_or(Document{});
      const Json body{
          {"nodeVersion", found["version"].text},
          {"imageType", found["config"]["imageType"].text},
          {"resourceLabels", {{"labels", with_own_label(found["config"]["resourceLabels"])}}}};
      TRY(complete(project,
                   {container, "nodePools.update", "PUT", path_of(pool), {}, body.dump()}));
    }
    if (value_of(seen->settings, "nodes") == pool.setting("nodes")) return {};
    return complete(project, {container,
                              "nodePools.setAutoscaling",
                              "POST",
                              path_of(pool) + ":setAutoscaling",
                              {},
                              Json{{"autoscaling", autoscaling_of(pool)}}.dump()});
  }

  Result<std::string> contents(const Resource& pool) const override {
    return TRY(door_to(pool))->live_runs(pool.name);
  }

  Result<> remove(const Resource& pool) const override {
    return complete(TRY(project_of(pool)), {container, "nodePools.delete", "DELETE", path_of(pool)},
                    missing_codes);
  }

  Result<std::vector<Resource>> search(const Resource& pattern) const override {
    Resource pool = pattern;
    TRY(GkeAdapter::settle(pool));
    std::vector<Resource> found;
    for (const Document& cluster : TRY(list_clusters(pool))) {
      pool.scope["cluster"] = cluster["name"].text;
      pool.scope["location"] = cluster["location"].text;
      for (const Document& each : cluster["nodePools"].children) {
        pool.name = each["name"].text;
        pool.zone = each["locations"][""].text;
        if (pool.name != system_pool) found.push_back(pool);
      }
    }
    return found;
  }

  Price price(const Resource& pool) const override {
    return price_of_machines(scene_, service, pool);
  }

  JobFields for_job(const Resource& pool, const std::string& /*field*/) const override {
    JobFields fields{
        .demands = {{"where", "kubernetes/" + cluster_of(pool).context()},
                    {"kubernetes.autoscale", "true"},
                    {"kubernetes.node_selector.*", fmt::format("{}={}", pool_label, pool.name)}},
        .defaults = job_defaults_for(pool)};
    if (const Price all = price(pool); all.is_known)
      fields.defaults["kubernetes.usd_per_hour"] =
          fmt::format("{:.4f}", all.most / Bounds::of(pool).most);
    return fields;
  }

  Result<> connect(const Resource& pool) const override {
    return add_context(pool, cluster_of(pool));
  }

 private:
  Result<std::unique_ptr<Door>> door_to(const Resource& pool) const {
    const Document cluster = TRY(find_cluster(pool, cluster_of(pool))).value_or(Document{});
    return Door::open(scene_, TRY(project_of(pool)), cluster);
  }

  Result<std::optional<Document>> find(const Resource& pool) const {
    return TRY(project_of(pool)).find({container, "nodePools.get", "GET", path_of(pool)});
  }
};

}  // namespace

constinit const Kind node_pool{
    .name = "pool",
    .service = "gke",
    .cloud = "gcp",
    .example = "gke/us-central1/us-central1-a",
    .fields =
        "cluster compact disk driver gpus instance_type nodes project reservation "
        "service_account spot",
    .refers_to = "cluster",
    .fixed =
        "accelerator compact disk driver instance_type networks reservation service_account "
        "spot zone",
    .open = open_as<NodePool>};

}  // namespace muster::resources::gcp
