#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/process.h"
#include "spec/field.h"
#include "spec/job.h"
#include "spec/source.h"
#include "spec/trainer.h"

namespace muster::spec {

/// A command-line flag that overrides a field. `value` is literal text, never YAML.
///
/// | `field`                                           | Repeated flags                    |
/// |---------------------------------------------------|-----------------------------------|
/// | `env`, `labels` (values are `KEY=VALUE`)          | Add to the file's, and win        |
/// | `inputs` (values are `NAME=LOCATION`)             | Likewise                          |
/// | `secrets`, `ports`, `mounts`                      | Add to the file's                 |
/// | `where`, `gpus` (also split at commas)            | Together replace the file's list  |
/// | Any other, such as `nodes` or `limits.restarts`   | The last one wins                 |
///
/// A relative path in a flag is relative to the caller's folder. `checkpoints` and `recovery` set
/// only `to` and `enabled`, and leave the rest of the file's map. `inputs.NAME` sets one input,
/// and a field that ends in `.*` adds a `KEY=VALUE` to the map before that.
struct Override {
  std::string flag;  ///< As typed, for errors: "--nodes".
  std::string field;
  std::string value;
};

/// What a job is made from.
struct JobInput {
  std::optional<Source> file;
  /// For another tool's file, what it says in Muster's words, and what was lost on the way.
  std::optional<Node> translation;
  std::vector<Error> translation_warnings;
  std::vector<std::string> command;  ///< What followed `--`; it replaces `run`.
  std::vector<Override> overrides;
  fs::path caller_folder;
  Environment caller_env;
  fs::path fence;  ///< Unless it is empty, no file outside this canonical path is read.

  /// What the file says, without the flags. An empty map if there is none.
  Result<Node> tree() const;
};

/// What this folder cannot know about targets.
struct TargetRules {
  std::vector<std::string> names;  ///< Every word that may start a `where`.
  Place default_place;
  /// Refuses a place that does not exist, or that cannot do what the job asks.
  std::function<Result<>(const Place&, const Job&)> check;
  /// Whether a place's nodes see the caller's files, so that a relative path means something there.
  std::function<bool(const Place&)> sees_caller_files;
  /// For each target that takes a block of its own.
  std::map<std::string, std::function<Result<Block>(const Field&)>> block_readers;
};

/// What a job's commands, and the files that they name, were found to hold.
struct Reading {
  Script setup;
  Script run;
  Trainer trainer;
  std::map<std::string, Origin, std::less<>> fields;  ///< Where each top-level value is written.
};

struct LoadedJob {
  Job job;
  std::vector<Error> warnings;
  Reading reading;
};

/// Reads and checks a job, without the network. Errors point into the file, or name the flag.
Result<LoadedJob> load_job(const JobInput& input, const TargetRules& rules);

}  // namespace muster::spec
