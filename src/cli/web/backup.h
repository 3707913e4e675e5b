#pragma once

#include "base/home.h"

namespace muster::cli::web {

/// Makes `folder`, which must be new, a $MUSTER_HOME with all that `home` has, while that is in
/// use.
Result<> back_up(const Home& home, const fs::path& folder);

}  // namespace muster::cli::web
