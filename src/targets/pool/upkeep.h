#pragma once

#include "targets/pool/pool.h"

/// What the user's commands do to a pool. Each call blocks until its work is done, and can be made
/// again if it was cut off.
namespace muster::targets::pool {

/// What the names of the leases of the pool with that label, in that region, start with.
std::string lease_prefix(const std::string& label, const std::string& region);

/// Stores a new pool, and makes nothing but the bucket. `state` has its shape, terms and settings.
/// `tags.run_id` is its label.
Result<> found(const Pool& pool, State state, const protocol::Tags& tags, const Home& home);

/// Gives it `terms`, and a machine in each of its first `count` slots.
Result<> fill(const Pool& pool, const Terms& terms, int count);

/// Deletes all that it has, and then its state. Succeeds if there is none.
Result<> dissolve(const Pool& pool);

/// A machine that the user can log in to. With no `slot`, it is the first.
Result<Machine> machine_to_enter(const Pool& pool, std::optional<int> slot);

}  // namespace muster::targets::pool
