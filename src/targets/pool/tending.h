#pragma once

#include "targets/pool/pool.h"

namespace muster::targets::pool {

/// Blocks, but never for the provider's work. Takes one step towards a pool that serves each claim
/// or has refused it, and has no machine that is unwanted.
Result<Wait> tend(const Pool& pool);

/// Blocks. It also follows any machine that has a new address.
Result<rented::Fleet::Census> take_census(const Service& service, const State& state);

/// Blocks. The machine's idle time then counts from now.
Result<> keep_awake(const Service& service, const Machine& machine);

}  // namespace muster::targets::pool
