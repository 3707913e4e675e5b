#pragma once

#include "base/text.h"
#include "clouds/calls.h"
#include "targets/rented/facts.h"

namespace muster::targets::rented {

/// Blocks. This machine's public address, as a range, for a cloud that has no service to tell it.
inline Result<std::string> own_range(net::World& world, const Environment& env,
                                     const Facts& facts) {
  const std::string named(trim(value_of(env, "MUSTER_CHECKIP_URL")));
  return TRY(clouds::own_address(world, named.empty() ? facts.text("own_address_url") : named)) +
         "/32";
}

}  // namespace muster::targets::rented
