#pragma once

#include "targets/kind.h"

namespace muster::targets::pool {

/// `pool/NAME`, for a pool of bare machines. Any other stands for its service's own place by the
/// time that a job is loaded.
extern const Kind kind;

}  // namespace muster::targets::pool
