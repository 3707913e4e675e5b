#include "targets/gcp/gce/fabric.h"

#include <set>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "targets/gcp/facts.h"
#include "targets/gcp/gce/operations.h"

namespace muster::targets::gcp::gce {

Fabric fabric_called(const std::string& name) {
  const auto fact = [&](std::string_view key) {
    return static_cast<int>(facts().number(fmt::format("gce.{}.{}", name, key)));
  };
  return {name, fact("networks"), fact("rdma_ports"), fact("mtu"), "192.168"};
}

std::vector<Subnet> subnets_of(const Fabric& fabric, const std::string& stem) {
  std::vector<Subnet> subnets;
  for (int i = 0; i < fabric.networks + fabric.rdma_ports; ++i) {
    const bool is_rdma = i >= fabric.networks;
    subnets.push_back({stem + (is_rdma ? "-rdma" : fmt::format("-net{}", i)),
                       fmt::format("{}-sub{}", stem, i), is_rdma});
  }
  return subnets;
}

std::array<std::vector<Call>, 2> make_fabric(const Fabric& fabric, const FabricSite& site) {
  using Json = nlohmann::ordered_json;
  const Project project{.id = site.project};
  const auto insert = [&](const std::string& collection, const std::string& name,
                          const Json& fields) {
    Json body{{"name", name}, {"description", site.description}};
    body.update(fields);
    return writing("insert", project.path(collection), body.dump());
  };
  std::array<std::vector<Call>, 2> stages;
  std::set<std::string> networks;
  for (int index = 0; const Subnet& subnet : subnets_of(fabric, site.stem)) {
    Json own{{"autoCreateSubnetworks", false}, {"mtu", fabric.mtu}};
    if (subnet.is_rdma)
      own["networkProfile"] = project.path("global/networkProfiles/" + site.zone + "-vpc-roce");
    if (networks.insert(subnet.network).second)
      stages[0].push_back(insert("global/networks", subnet.network, own));
    const std::string link = project.path("global/networks/" + subnet.network);
    const std::string range = fmt::format("{}.{}.0/20", fabric.range, 16 * index++);
    stages[1].push_back(insert(fmt::format("regions/{}/subnetworks", site.region), subnet.name,
                               {{"network", link}, {"ipCidrRange", range}}));
    if (subnet.is_rdma) continue;  // Such a network takes no rules.
    stages[1].push_back(insert(
        "global/firewalls", subnet.network,
        {{"network", link}, {"sourceRanges", {range}}, {"allowed", {{{"IPProtocol", "all"}}}}}));
  }
  return stages;
}

}  // namespace muster::targets::gcp::gce
