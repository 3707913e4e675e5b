// A GKE cluster, with all that a fabric needs inside it.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "base/text.h"
#include "resources/gcp/gke.h"
#include "resources/gcp/kinds.h"
#include "resources/gcp/network.h"
#include "resources/machines.h"
#include "targets/clusters/cluster_target.h"
#include "targets/gcp/facts.h"
#include "targets/kubernetes/require_kubectl.h"

namespace muster::resources::gcp {
namespace {

using Json = nlohmann::ordered_json;
using targets::gcp::facts;
using targets::kubernetes::Kubectl;

/// On the Networks, it says which installers have been applied.
constexpr const char* installers_note = "muster-installers";
constexpr const char* network_objects = "networks.networking.gke.io";
constexpr const char* parameter_objects = "gkenetworkparamsets.networking.gke.io";

ClusterName name_of(const Resource& cluster) {
  return {cluster.scoped("project"), cluster.zone, cluster.name};
}

std::vector<Subnet> fabric_subnets(const Resource& cluster) {
  const Resource* network = cluster.referent("network");
  return network == nullptr ? std::vector<Subnet>() : subnets_of(*network);
}

/// Two objects for each subnet, both of its name.
std::string objects_for(const Resource& cluster, const std::string& owner) {
  Json items = Json::array();
  for (const Subnet& subnet : fabric_subnets(cluster)) {
    const auto add = [&](const char* kind, const Json& spec) {
      items.push_back(
          {{"apiVersion", "networking.gke.io/v1"},
           {"kind", kind},
           {"metadata",
            {{"name", subnet.name},
             {"labels", {{owner_tag, owner}}},
             {"annotations", {{installers_note, cluster.setting("installers_digest")}}}}},
           {"spec", spec}});
    };
    add("GKENetworkParamSet", {{"vpc", subnet.network},
                               {"vpcSubnet", subnet.name},
                               {"deviceMode", subnet.is_rdma ? "RDMA" : "NetDevice"}});
    add("Network", {{"type", "Device"},
                    {"parametersRef",
                     {{"group", "networking.gke.io"},
                      {"kind", "GKENetworkParamSet"},
                      {"name", subnet.name}}}});
  }
  return Json{{"apiVersion", "v1"}, {"kind", "List"}, {"items", items}}.dump();
}

/// Muster's own, in order.
Result<std::vector<std::string>> object_names(const Kubectl& kubectl, const char* kind) {
  std::vector<std::string> names;
  for (const Document& each : TRY(kubectl.list(kind, {fmt::format("--selector={}", owner_tag)})))
    names.push_back(each["metadata"]["name"].text);
  return names;
}

Result<> look_inside(const Kubectl& kubectl, const Resource& cluster, Settings& seen) {
  const std::vector<std::string> networks = TRY(object_names(kubectl, network_objects));
  seen["networks"] = networks.empty() ? "none" : join(networks, " ");
  if (networks != TRY(object_names(kubectl, parameter_objects))) seen["networks"] = "some parts";
  if (!cluster.settings.contains("daemon_sets")) return {};

  if (!networks.empty()) {
    seen["installers_digest"] = TRY(kubectl.find(
        network_objects, networks.front()))["metadata"]["annotations"][installers_note]
                                    .text;
  }
  const std::vector<Document> sets = TRY(kubectl.list("daemonsets", {"--all-namespaces"}));
  const std::string wanted = cluster.setting("daemon_sets");
  std::vector<std::string> present;
  for (const std::string_view name : split(wanted, ' ')) {
    const auto is_it = [&](const Document& x) {
      return x["metadata"]["name"].text.starts_with(name);
    };
    if (std::ranges::any_of(sets, is_it)) present.emplace_back(name);
  }
  seen["daemon_sets"] = present.empty() ? "none" : join(present, " ");
  return {};
}

Result<> read_installers(const Declaration& declaration, const std::string& fabric,
                         Resource& cluster) {
  cluster.settings["daemon_sets"] = facts().text(fmt::format("gke.{}.daemon_sets", fabric));
  std::vector<std::string> sources;
  if (const auto own = declaration.fields.find("installers")) {
    for (const spec::Field& item : own->items()) {
      const std::string text = TRY(item.text());
      const bool is_url = text.starts_with("https://");
      sources.push_back(is_url ? text : (declaration.folder / text).native());
      if (spec::has_control(text) || text.find_first_of(",\"") != std::string::npos ||
          (!is_url && !path_exists(sources.back())))
        return item.refuse("this is neither a file nor an https:// URL, without commas or quotes");
    }
  } else {
    const std::string names = cluster.setting("daemon_sets");
    for (const std::string_view name : split(names, ' '))
      sources.push_back(facts().text("gke.installers") +
                        facts().text(fmt::format("gke.installer.{}", name)));
  }
  cluster.settings["installers"] = join(sources, ",");  // As kubectl takes a list.
  for (std::string& source : sources) source = read_file(source).value_or(source);
  cluster.settings["installers_digest"] = digest_of(join(sources, "\n")).substr(0, 12);
  return {};
}

class GkeCluster final : public GkeAdapter {
 public:
  using GkeAdapter::GkeAdapter;

  Result<> read(const Declaration& declaration, Resource& cluster) const override {
    TRY(declaration.check_name(1, 40));
    TRY(read_project(declaration, cluster));
    TRY(declaration.copy("subnet", cluster.settings, [](const spec::Field& field) {
      return targets::read_name(field, "", "-", "training");
    }));
    declaration.restore(cluster.settings, {{"subnet", "default"}});
    cluster.settings["networks"] = names_of(fabric_subnets(cluster));
    const auto field = declaration.fields.find("network");
    const Resource* network = cluster.referent("network");
    if (!field) {
      const auto installers = declaration.fields.find("installers");
      return installers ? installers->refuse_key("`installers` needs a `network`") : Result<>();
    }
    if (network == nullptr) {
      return field->refuse("`network` is a fabric's, and is written {ref: NAME}",
                           "the nodes' first network is that of `subnet`");
    }
    if (network->zone != cluster.zone) return field->refuse("this is in " + network->zone);
    cluster.settings["multi_networking"] = "true";
    return read_installers(declaration, network->setting("fabric"), cluster);
  }

  Result<std::optional<Sighting>> look(const Resource& cluster) const override {
    const std::optional<Document> found = TRY(find_cluster(cluster, name_of(cluster)));
    if (!found) return std::nullopt;
    const bool has_networks = (*found)["networkConfig"]["enableMultiNetworking"].text == "true";
    Sighting seen{.owner = (*found)["resourceLabels"][owner_tag].text,
                  .settings = {{"subnet", (*found)["subnetwork"].text},
                               {"multi_networking", has_networks ? "true" : "false"}},
                  .outputs = {{"endpoint", (*found)["endpoint"].text},
                              {"where", "kubernetes/" + name_of(cluster).context()}}};
    read_status(*found, seen);
    // One that is only to be removed, or is a stranger's, need not let us in.
    if (has_networks && seen.condition == Sighting::Condition::sound && is_ours(seen.owner) &&
        cluster.settings.contains("networks")) {
      const auto door = TRY(Door::open(scene_, TRY(project_of(cluster)), *found));
      TRY(look_inside(door->kubectl(), cluster, seen.settings));
    }
    return seen;
  }

  Result<> make(const Resource& cluster, const std::optional<Sighting>& seen) const override {
    const Project project = TRY(project_of(cluster));
    TRY(targets::kubernetes::require_kubectl(env()));
    if (!seen) TRY(create(project, cluster));
    const Document found = TRY(find_cluster(cluster, name_of(cluster))).value_or(Document{});
    if (seen && !is_ours(seen->owner)) {
      const Json body{{"resourceLabels", with_own_label(found["resourceLabels"])},
                      {"labelFingerprint", found["labelFingerprint"].text}};
      TRY(complete(project, {container,
                             "clusters.setResourceLabels",
                             "POST",
                             name_of(cluster).path() + ":setResourceLabels",
                             {},
                             body.dump()}));
    }
    if (found["networkConfig"]["enableMultiNetworking"].text != "true") return {};
    return equip(TRY(Door::open(scene_, project, found))->kubectl(), cluster);
  }

  Result<std::string> contents(const Resource& cluster) const override {
    const Document found = TRY(find_cluster(cluster, name_of(cluster))).value_or(Document{});
    for (const Document& pool : found["nodePools"].children) {
      if (!is_ours(pool["config"]["resourceLabels"][owner_tag].text))
        return "a node pool that is not ours, " + printable(pool["name"].text);
    }
    if (!spec::is_listed(found["status"].text, "RUNNING RECONCILING DEGRADED")) return "";
    return TRY(Door::open(scene_, TRY(project_of(cluster)), found))->live_runs("");
  }

  Result<> remove(const Resource& cluster) const override {
    return complete(TRY(project_of(cluster)),
                    {container, "clusters.delete", "DELETE", name_of(cluster).path()},
                    missing_codes);
  }

  Result<std::vector<Resource>> search(const Resource& pattern) const override {
    Resource cluster = pattern;
    TRY(settle(cluster));
    std::vector<Resource> found;
    for (const Document& each : TRY(list_clusters(cluster))) {
      cluster.name = each["name"].text;
      cluster.zone = each["location"].text;
      found.push_back(cluster);
    }
    return found;
  }

  Price price(const Resource& cluster) const override {
    Resource own_nodes = cluster;
    own_nodes.settings = {{"instance_type", facts().text("gke.system_type")}, {"nodes", "1"}};
    Price price = price_of_machines(scene_, "gce", own_nodes);
    price.least = price.most = price.most + facts().number("gke.usd_hour");
    return price;
  }

  Result<> connect(const Resource& cluster) const override {
    return add_context(cluster, name_of(cluster));
  }
  void disconnect(const Resource& cluster) const override { remove_context(name_of(cluster)); }

 private:
  /// Multi-networking cannot be had without the other two, which cannot be turned on later.
  Result<> create(const Project& project, const Resource& cluster) const {
    const Json own_nodes{{"name", system_pool},
                         {"initialNodeCount", 1},
                         {"config",
                          {{"machineType", facts().text("gke.system_type")},
                           {"oauthScopes", default_scopes()},
                           {"resourceLabels", with_own_label()}}}};
    Json body{{"name", cluster.name},
              {"resourceLabels", with_own_label()},
              {"releaseChannel", {{"channel", "REGULAR"}}},
              {"ipAllocationPolicy", {{"useIpAliases", true}}},
              {"networkConfig",
               {{"datapathProvider", "ADVANCED_DATAPATH"}, {"enableMultiNetworking", true}}},
              {"nodePools", Json::array({own_nodes})}};
    if (const std::string subnet = cluster.setting("subnet"); !subnet.empty()) {
      const Document found = TRY(project.session->send(
          {clouds::gcp::compute, "subnetworks.get", "GET",
           project.path(fmt::format("regions/{}/subnetworks/{}", cluster.region, subnet))}));
      body["network"] = last_part(found["network"].text);
      body["subnetwork"] = subnet;
    }
    Result<> made = complete(project, {container,
                                       "clusters.create",
                                       "POST",
                                       project.path("locations/" + cluster.zone + "/clusters"),
                                       {},
                                       Json{{"cluster", body}}.dump()});
    if (made || !has_code(made.error(), taken_codes)) return made;
    return fail("it is being made already", "apply the file again");
  }

  Result<> equip(const Kubectl& kubectl, const Resource& cluster) const {
    const std::vector<Subnet> subnets = fabric_subnets(cluster);
    for (const char* kind : {network_objects, parameter_objects}) {
      for (const std::string& name : TRY(object_names(kubectl, kind))) {
        if (std::ranges::count(subnets, name, &Subnet::name) == 0)
          TRY(kubectl.run({"delete", kind, name, "--ignore-not-found"}));
      }
    }
    if (subnets.empty()) return {};
    TRY(kubectl.run({"apply", "--filename=" + cluster.setting("installers")}));
    const Fd objects = TRY(targets::clusters::as_input(objects_for(cluster, installation())));
    TRY(kubectl.run({"apply", "--filename=-"}, objects.get()));
    return {};
  }
};

}  // namespace

constinit const Kind cluster{.name = "cluster",
                             .service = "gke",
                             .cloud = "gcp",
                             .example = "gke/us-central1/us-central1-a",
                             .fields = "installers network project subnet",
                             .refers_to = "network",
                             .fixed = "multi_networking subnet",
                             .open = open_as<GkeCluster>};

}  // namespace muster::resources::gcp
