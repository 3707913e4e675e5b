#pragma once

#include "targets/pool/pool.h"

namespace muster::targets::pool {

/// Blocks, but never for the provider's work. Takes one step towards a pool that serves each claim
/// or has refused it, and has no machine that is unwanted.
Result<Wait> tend(const Pool& pool);

/// Blocks. Tells a machine that has booted its idle time, which then counts from now.
Result<> tell_idle_time(const Service& service, const State& state, const Member& member);

}  // namespace muster::targets::pool
