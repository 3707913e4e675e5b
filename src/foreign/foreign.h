#pragma once

#include <optional>
#include <string>
#include <vector>

#include "spec/job_file.h"

/// Other tools' files, read as Muster's own.
namespace muster::foreign {

struct Translation {
  /// Its nodes point into the other tool's file, so later errors do too.
  spec::Node tree;
  /// One for each field that is left out, or means a little less here.
  std::vector<Error> warnings;
};

/// Some files describe both a job and a service, and some a part of the config.
enum class Wanted { job, resource, whatever_it_declares };

/// Nothing if `input.file` is Muster's own, or no YAML at all. What a flag gives is not looked for
/// in the file. A job leaves the flags to `load_job`, and what stays has them written in.
Result<std::optional<Translation>> translate(const spec::JobInput& input, Wanted wanted);

/// Whether it is another tool's file for a service or a pool.
bool declares_resources(const spec::Source& source);
/// Whether that is a pool of the user's own hosts. Its tree is then `TARGET: {pools: {NAME: ...}}`.
bool declares_hosts(const spec::Source& source);

/// A document that reads back as `map`.
std::string to_yaml(const spec::Node& map);

}  // namespace muster::foreign
