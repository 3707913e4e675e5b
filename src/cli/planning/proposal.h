#pragma once

#include "cli/arguments.h"
#include "cli/planning/planning.h"
#include "cli/text/palette.h"

namespace muster::cli {

/// What `plan` finds for a job.
struct Proposal {
  static Result<Proposal> make(const Arguments& arguments);

  std::string json() const;
  std::string text(Palette palette) const;
  /// If no offer will do.
  std::optional<Error> refusal() const;

  std::unique_ptr<catalog::Catalog> catalog;
  std::unique_ptr<Planning> planning;
  std::vector<Error> warnings;
  std::optional<int> top;
};

}  // namespace muster::cli
