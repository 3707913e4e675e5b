#pragma once

#include "resources/services/platform.h"

namespace muster::resources::services {

/// Called once nothing of a failed version is left, with whether the endpoint went with it.
using OnRestored = std::function<void(bool)>;

/// Brings the service's version up, shifts traffic to it, and only then removes the others. If it
/// never gets healthy, all is put back as it was, and the error ends with its logs.
Result<> roll_out(const Platform& platform, const Resource& service, const OnRestored& on_restored);

}  // namespace muster::resources::services
