#pragma once

#include "resources/adapter.h"

namespace muster::resources::aws {

extern const Kind bucket;
extern const Kind registry;
extern const Kind ami;
extern const Kind machine_pool;
extern const Kind endpoint;

}  // namespace muster::resources::aws
