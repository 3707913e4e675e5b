#pragma once

#include <span>
#include <string>

#include "api/client.h"
#include "cli/submission.h"

namespace muster::cli {

/// Submits all the runs of a sweep or, if one is refused, cancels the others. Unless it detaches,
/// it then tells of their states until all have ended, and Ctrl-C cancels them all. `variables` are
/// the columns of its last table. Returns the exit status.
Result<int> launch_sweep(api::Client& client, std::span<const api::Submit> requests,
                         std::span<const std::string> variables, Manner manner);

/// The same for runs that have been submitted.
Result<int> go_on_with_sweep(api::Client& client, std::vector<api::Run> runs,
                             std::span<const std::string> variables, Manner manner,
                             Signals& signals);

}  // namespace muster::cli
