#pragma once

#include "resources/resource.h"
#include "targets/gcp/gce/fabric.h"

namespace muster::resources::gcp {

using targets::gcp::gce::Subnet;

/// In the order of the interfaces.
std::vector<Subnet> subnets_of(const Resource& network);
/// Their names, as a setting.
std::string names_of(const std::vector<Subnet>& subnets);

}  // namespace muster::resources::gcp
