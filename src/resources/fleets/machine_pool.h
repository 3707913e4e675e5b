#pragma once

#include "resources/fleets/service.h"

namespace muster::resources::fleets {

std::unique_ptr<Adapter> open_pool(const Scene& scene, const Service& service);

}  // namespace muster::resources::fleets
