#pragma once

#include "base/home.h"
#include "cli/arguments.h"
#include "resources/plan.h"

namespace muster::cli {

/// Another tool's list of hosts, which becomes a pool in the user's config and has no record.
class DeclaredHosts {
 public:
  /// Nothing unless the first operand is such a file. It says what the translation loses.
  static Result<std::optional<DeclaredHosts>> in(const Arguments& arguments);

  /// One, which creates the pool or keeps it.
  const std::vector<resources::Step>& steps() const { return steps_; }
  /// Shows the step, asks unless `--yes`, writes the config and reports. Gives the exit status.
  Result<int> apply(const Arguments& arguments) const;

 private:
  std::vector<resources::Step> steps_;
  Home home_;
  std::string old_text_;
  std::string new_text_;
};

}  // namespace muster::cli
