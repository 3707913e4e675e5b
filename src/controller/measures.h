#pragma once

#include "controller/run_folder.h"
#include "controller/run_state.h"

namespace muster::controller {

/// Reads the run's series. All but `Measures::run` is filled in.
api::Measures measures_of(const Submission& submission, const RunState& run,
                          const RunFolder& folder, const api::Measure& request);

}  // namespace muster::controller
