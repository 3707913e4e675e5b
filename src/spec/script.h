#pragma once

#include <memory>
#include <vector>

#include "spec/invocation.h"
#include "spec/job.h"

namespace muster::spec {

/// What a job's `run` or `setup` does, as far as reading it tells. It goes into `bash -c`, and into
/// the shell scripts of the work folder. Any text has a reading, in bounded time.
struct Script {
  std::vector<Invocation> commands;  ///< In order.
  /// The shell scripts and Python files that they name.
  std::vector<std::shared_ptr<const Source>> files;
  std::string text;                 ///< All the shell text, as it is written.
  bool asks_for_node_rank = false;  ///< It does more with $MUSTER_NODE_RANK than print it.
};

/// The job gives the work folder, if it has one yet, and the variables.
Script read_script(const Program& program, const Origin& origin, const Job& job,
                   const fs::path& fence = {});

/// The file at `path` as a command would find it; null if it cannot be told or read.
std::shared_ptr<const Source> read_beside(const Invocation& command, const std::string& path);

}  // namespace muster::spec
