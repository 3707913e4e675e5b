#pragma once

#include "api/client.h"
#include "cli/fetching.h"

namespace muster::cli {

/// Which of a run's files.
struct Wanted {
  bool checkpoint = false;  ///< In place of its outputs.
  std::optional<int> node;
};

/// Finds them, wherever they lie, and brings them into `folder`. It is an error if there are none.
Result<Fetched> retrieve(api::Client& client, const api::Run& run, Wanted wanted,
                         const fs::path& folder);

}  // namespace muster::cli
