#pragma once

#include "resources/services/platform.h"

namespace muster::resources::services {

/// Called once nothing of a failed version is left, with whether the endpoint went with it.
using OnRestored = std::function<void(bool)>;

/// The version that stays beside `version` as a canary. That is `proven`, the last to have had all
/// the traffic, if it stands. Null if there is none, or it is `version` itself.
const Release* stable_in(const Endpoint& endpoint, const std::string& version,
                         const std::string& proven);

/// Brings the service's version up, shifts traffic to it, and only then removes the others. If it
/// never gets healthy, all is put back as it was, and the error ends with its logs. Gives whether
/// it now has all the traffic.
Result<bool> roll_out(const Platform& platform, const Resource& service, const std::string& proven,
                      const OnRestored& on_restored);

}  // namespace muster::resources::services
