#pragma once

#include "resources/hosts/charter.h"
#include "targets/context.h"

namespace muster::resources::hosts {

/// The work of `muster steward`. It returns once the service is closed.
Result<> keep_service(const Home& home, const std::string& name);

/// Starts the steward if there is none, and gives it the caller's surroundings, with which it
/// starts replicas from now on. They hold secrets, and so are only in its memory.
Result<> brief_steward(const Home& home, const std::string& name, const targets::Context& context);

}  // namespace muster::resources::hosts
