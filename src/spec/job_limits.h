#pragma once

#include "base/error.h"
#include "spec/field.h"
#include "spec/job.h"

namespace muster::spec {

/// Reads `limits`, `keep` and `recovery`: how long a run goes on, and through what.
Result<> read_limits(const Field& file, Job& job);

/// Refuses `limits.idle` for a job that can have no GPUs.
Result<> check_idle_limit(const Field& file, const Job& job);

}  // namespace muster::spec
