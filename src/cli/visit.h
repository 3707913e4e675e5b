#pragma once

#include "spec/job_file.h"
#include "targets/context.h"

namespace muster::cli {

/// A job that has come to a server. It stands in for the folder and the variables of a command.
struct Visit {
  std::optional<spec::Source> file;  ///< Its path is relative to `work`.
  fs::path work;                     ///< Canonical.
  Environment secrets;
  bool is_trusted = false;          ///< With the server's own machine.
  std::vector<spec::Place> places;  ///< Where one who is not may run.
  bool only_plans = false;          ///< Which is allowed on every cloud.
};

/// Refuses a place that is not the visitor's to use, or whose jobs would have the server's account.
Result<> check_place_for(const Visit& visit, const spec::Place& place,
                         const targets::Context& context, const Home& home);

/// `rules`, less what would give one who is not trusted a hold on the server. `visit` may be null.
spec::TargetRules rules_for(const Visit* visit, spec::TargetRules rules,
                            const targets::Context& context, const Home& home);

}  // namespace muster::cli
