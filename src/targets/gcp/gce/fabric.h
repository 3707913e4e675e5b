#pragma once

#include <array>

#include "targets/gcp/gce/record.h"

/// How GPUDirect's networks are laid out, whether a lease makes them or they are kept.
namespace muster::targets::gcp::gce {

/// By the catalog's name. It has no networks if there is no such.
Fabric fabric_called(const std::string& name);

/// What one of a machine's further interfaces is on.
struct Subnet {
  std::string network;
  std::string name;
  bool is_rdma = false;
};
/// In the order of the interfaces. All their names start with `stem`.
std::vector<Subnet> subnets_of(const Fabric& fabric, const std::string& stem);

struct FabricSite {
  std::string project;
  std::string region;
  std::string zone;
  std::string stem;
  std::string description;
};
/// The networks, and then their subnets and rules.
std::array<std::vector<Call>, 2> make_fabric(const Fabric& fabric, const FabricSite& site);

}  // namespace muster::targets::gcp::gce
