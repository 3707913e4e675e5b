#pragma once

#include "cli/web/site.h"

namespace muster::cli::web {

/// Keeps a team's controller on, and tells the webhooks what happens. A letter is stored before it
/// is sent, so each arrives at least once, even for what happened while the server was off.
[[noreturn]] void keep_watch(Site& site);

}  // namespace muster::cli::web
