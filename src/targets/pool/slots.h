#pragma once

#include "targets/pool/pool.h"

namespace muster::targets::pool {

/// Runs share a pool's slots as they do standing hosts, and get vacant ones only for want of
/// others. In such a lease, a machine has its slot's name, and no id until it is acquired.
std::shared_ptr<const Survey> survey_slots(const Pool& pool, State state);

int slot_of(const Machine& machine);

/// For a run that takes `gpus` of each of `nodes` machines. One that takes none pays for them
/// whole.
double share_of_price(const State& state, int nodes, int gpus);

}  // namespace muster::targets::pool
