#pragma once

#include "agent/keeper_messages.h"

namespace muster::agent {

/// Makes the folder for the reports, and writes the scripts that `with_profiler` names.
Result<> install_profiler(const Profiling& profiling, const NodeFolder& folder);

/// A rank's command, changed so that it is profiled if it is one of those chosen.
Command with_profiler(Command command, int rank, const Profiling& profiling,
                      const NodeFolder& folder);

}  // namespace muster::agent
