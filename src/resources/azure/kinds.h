#pragma once

#include "resources/adapter.h"

namespace muster::resources::azure {

extern const Kind bucket;
extern const Kind registry;
extern const Kind compute;
extern const Kind managed_image;
extern const Kind machine_pool;
extern const Kind endpoint;

}  // namespace muster::resources::azure
