#pragma once

#include <optional>
#include <span>

#include "base/process.h"
#include "cli/arguments.h"
#include "spec/source.h"

namespace muster::cli {

/// All of a job that only this machine knows, for a server to read.
struct Parcel {
  /// Reads no more of the file than `workdir` and the names of secrets.
  static Result<Parcel> of(const Subcommand& subcommand, const Arguments& arguments);

  /// The work folder's archive.
  Result<std::string> pack() const;

  std::optional<spec::Source> file;  ///< Its path is relative to `workdir`.
  std::vector<std::string> flags;
  std::vector<std::string> command;
  fs::path workdir;
  Environment secrets;
};

/// The flags that were given, as words, less those that are this machine's business.
std::vector<std::string> flags_for_server(const Subcommand& subcommand, const Arguments& arguments);

/// Those of the variables that are set here.
Environment values_of(std::span<const std::string> names);

}  // namespace muster::cli
