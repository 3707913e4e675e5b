#pragma once

#include "resources/adapter.h"

namespace muster::resources::gcp {

extern const Kind bucket;
extern const Kind registry;
extern const Kind network;
extern const Kind cluster;
extern const Kind node_pool;
extern const Kind disk_image;
extern const Kind machine_pool;
extern const Kind endpoint;

}  // namespace muster::resources::gcp
