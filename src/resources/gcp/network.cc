// The networks, subnets and firewall rules that GPUDirect needs beside a machine's first.

#include "resources/gcp/network.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "resources/gcp/gcp_adapter.h"
#include "resources/gcp/kinds.h"
#include "targets/gcp/gce/operations.h"
#include "targets/hosts/at_once.h"
#include "targets/kubernetes/fabric.h"

namespace muster::resources::gcp {
namespace {

namespace gce = targets::gcp::gce;
using Json = nlohmann::ordered_json;
using targets::hosts::ask_at_once;

constexpr Millis part_patience = std::chrono::minutes(5);

/// In the order of their removal: machines that use a subnet must not lose its rule.
std::vector<std::string> collections_of(const Resource& network) {
  return {fmt::format("regions/{}/subnetworks", network.region), "global/firewalls",
          "global/networks"};
}

/// These take no labels, so their descriptions are JSON.
Document tags_of(const Document& part) {
  return net::parse_json(part["description"].text).value_or(Document{});
}

/// The calls that make all the parts. Each stage needs the one before it.
std::array<std::vector<Call>, 2> stages_of(const Resource& network, const std::string& owner) {
  const std::string fabric = network.setting("fabric");
  const Json tags{
      {owner_tag, owner}, {"name", network.name}, {"fabric", fabric}, {"zone", network.zone}};
  return gce::make_fabric(gce::fabric_called(fabric), {network.scoped("project"), network.region,
                                                       network.zone, network.name, tags.dump()});
}

Result<> carry_out_all(const Project& project, const std::vector<Call>& calls) {
  for (Result<>& done : ask_at_once(
           calls, [&](const Call& call) { return carry_out(project, call, part_patience); }))
    TRY(std::move(done));
  return {};
}

class FabricNetworks final : public GcpAdapter {
 public:
  using GcpAdapter::GcpAdapter;

  Result<> read(const Declaration& declaration, Resource& network) const override {
    TRY(declaration.check_name(1, 36));  // GKE's own objects are named after its subnets.
    const spec::Field type = TRY(declaration.fields.require("instance_type"));
    const std::string fabric =
        targets::kubernetes::machine_type_called(to_lower(TRY(type.text()))).fabric;
    if (gce::fabric_called(fabric).networks == 0) {
      return type.refuse("this is no machine type with GPUDirect",
                         "others need no further networks; one that does is a3-megagpu-8g");
    }
    network.settings = {{"fabric", fabric}, {"zone", network.zone}};
    const auto stages = stages_of(network, "");
    network.settings["parts"] = std::to_string(stages[0].size() + stages[1].size());
    return read_project(declaration, network);
  }

  Result<std::optional<Sighting>> look(const Resource& network) const override {
    std::vector<Document> parts;
    for (const std::string& collection : collections_of(network))
      std::ranges::move(TRY(list(network, collection)), std::back_inserter(parts));
    if (parts.empty()) return std::nullopt;
    // One stranger among its parts makes all of it a stranger's.
    const auto stranger = std::ranges::find_if(
        parts, [&](const Document& part) { return !is_ours(tags_of(part)[owner_tag].text); });
    const Document tags = tags_of(stranger == parts.end() ? parts.front() : *stranger);
    Resource present = network;
    present.settings = {{"fabric", tags["fabric"].text},
                        {"zone", tags["zone"].text},
                        {"parts", std::to_string(parts.size())}};
    return Sighting{.owner = tags[owner_tag].text,
                    .settings = present.settings,
                    .outputs = {{"subnets", names_of(subnets_of(present))}}};
  }

  Result<> make(const Resource& network, const std::optional<Sighting>& /*seen*/) const override {
    const Project project = TRY(project_of(network));
    for (const std::vector<Call>& stage : stages_of(network, installation()))
      TRY(carry_out_all(project, stage));
    return {};
  }

  Result<> remove(const Resource& network) const override {
    const Project project = TRY(project_of(network));
    for (const std::string& collection : collections_of(network)) {
      std::vector<Call> deletions;
      for (const Document& part : TRY(list(network, collection)))
        deletions.push_back(gce::writing("delete", gce::path_in(part["selfLink"].text), ""));
      TRY(carry_out_all(project, deletions));
    }
    return {};
  }

  Result<std::vector<Resource>> search(const Resource& pattern) const override {
    Resource network = pattern;
    TRY(settle(network));
    network.name = ".*";
    const auto parts = list(network, "global/networks");
    std::vector<Resource> found;
    if (!parts && has_code(parts.error(), clouds::gcp::disabled_codes)) return found;
    if (!parts) return Unexpected(parts.error());
    for (const Document& part : *parts) {
      const Document tags = tags_of(part);
      network.name = tags["name"].text;
      network.zone = tags["zone"].text;
      if (is_zone_of(network.zone, network.region) &&
          std::ranges::count(found, network.name, &Resource::name) == 0)
        found.push_back(network);
    }
    return found;
  }

  JobFields for_job(const Resource& network, const std::string& field) const override {
    return {.demands = {{field, network.name}}};
  }

 private:
  Result<std::vector<Document>> list(const Resource& network, const std::string& collection) const {
    const Project project = TRY(project_of(network));
    const std::string filter =
        fmt::format(R"re(name eq "{}-(net[0-9]|sub[0-9]|rdma)")re", network.name);
    return project.session->list(
        gce::reading("list", project.path(collection), {{"filter", filter}}));
  }
};

}  // namespace

std::vector<Subnet> subnets_of(const Resource& network) {
  return gce::subnets_of(gce::fabric_called(network.setting("fabric")), network.name);
}

std::string names_of(const std::vector<Subnet>& subnets) {
  std::vector<std::string> names;
  std::ranges::transform(subnets, std::back_inserter(names), &Subnet::name);
  return names.empty() ? "none" : join(names, " ");
}

constinit const Kind network{.name = "network",
                             .service = "gcp",
                             .cloud = "gcp",
                             .example = "gcp/us-central1/us-central1-a",
                             .fields = "instance_type project",
                             .fixed = "fabric zone",
                             .can_be_retagged = false,
                             .open = open_as<FabricNetworks>};

}  // namespace muster::resources::gcp
