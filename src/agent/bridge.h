#pragma once

#include "base/files.h"

namespace muster::agent {

/// Stands between a platform and a user's server, in its container. It listens at once, gets the
/// weights, and starts the server. It fails when that ends or stays unhealthy, and the platform
/// then starts another. At SIGTERM, it first lets the requests in flight finish.
Result<> bridge(const fs::path& orders);

}  // namespace muster::agent
