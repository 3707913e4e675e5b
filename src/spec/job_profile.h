#pragma once

#include "spec/field.h"
#include "spec/job.h"

namespace muster::spec {

/// Reads `profile`, for a job that has its nodes, GPUs and launcher.
Result<> read_profile(const Field& file, Job& job);

}  // namespace muster::spec
