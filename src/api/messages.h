#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "api/measures.h"
#include "api/run.h"
#include "base/error.h"
#include "base/process.h"
#include "spec/job.h"
#include "targets/context.h"
#include "targets/lease.h"

/// What the command line asks of the controller. Each request has one reply, of its `Reply` type or
/// `Refused`, and any request may be repeated safely.
namespace muster::api {

/// Tells which of two programs is newer: by release, and then by the age of the file.
struct Build {
  std::vector<int> release;
  std::int64_t modified = 0;

  static Build own();
  auto operator<=>(const Build&) const = default;
};
MUSTER_FIELDS(Build, release, modified)

struct Refused {
  static constexpr std::string_view type = "refused";
  Error error;
};
MUSTER_FIELDS(Refused, error)

struct Welcome {
  static constexpr std::string_view type = "welcome";
  Build build;
  int pid = 0;
};
MUSTER_FIELDS(Welcome, build, pid)

struct Runs {
  static constexpr std::string_view type = "runs";
  std::vector<Run> runs;      ///< Newest first.
  std::int64_t revision = 0;  ///< Of the last change to any run. It is about the time, in ms.
};
MUSTER_FIELDS(Runs, runs, revision)

/// How far a reader has come in a run. Only the controller interprets it.
struct Cursor {
  std::optional<std::string> seen;  ///< Stands for the `Run` that was last sent.
  std::vector<std::uint64_t> offsets;
  bool behind = false;
};
MUSTER_FIELDS(Cursor, seen, offsets, behind)

/// If there is output, a data frame comes first: a series of frames, each a `protocol::Output`.
struct Update {
  static constexpr std::string_view type = "update";
  Run run;
  Cursor cursor;
  bool caught_up = true;  ///< No more output is stored at present.
};
MUSTER_FIELDS(Update, run, cursor, caught_up)

struct ShellAccess {
  static constexpr std::string_view type = "shell_access";
  /// Run on the user's own stdio, this gives the shell or the command's result.
  Command command;
};
MUSTER_FIELDS(ShellAccess, command)

/// One node's outputs, in the format of `archive/tar.h`: a file, or else what a command prints
/// after `protocol::preamble`.
struct OutputSource {
  int node = 0;
  std::string file;
  Command command;
  bool presumed_shared = false;  ///< The job named this folder, and an earlier node shows it too.
};
MUSTER_FIELDS(OutputSource, node, file, command, presumed_shared)

struct OutputSources {
  static constexpr std::string_view type = "output_sources";
  std::vector<OutputSource>
      sources;            ///< By node, each one's newest first; empty if there are no outputs.
  std::string stored_at;  ///< In place of `sources`: the bucket or `file://` folder that has them.
};
MUSTER_FIELDS(OutputSources, sources, stored_at)

/// Opens every connection. A controller that is older than `build` replies and exits, so that a
/// new one can take over. This message and `Welcome` keep their shape in every release.
struct Hello {
  static constexpr std::string_view type = "hello";
  using Reply = Welcome;
  Build build;
};
MUSTER_FIELDS(Hello, build)

/// What the runs of one sweep have in common.
struct Sweep {
  std::string id;
  int size = 1;
  std::optional<int> max_parallel;
  std::optional<double> total_budget;
};
MUSTER_FIELDS(Sweep, id, size, max_parallel, total_budget)

/// Takes over the machines that another run has kept.
struct Reuse {
  std::string run_id;
  std::string patch;  ///< In `Home::snapshots()`; from that run's work folder to this one's.
};
MUSTER_FIELDS(Reuse, run_id, patch)

/// Refused with the remedy `retry` while the machines in `reuse` are not quite ready.
struct Submit {
  static constexpr std::string_view type = "submit";
  using Reply = Update;
  std::string id;  ///< From `new_run_id`, so that a repeated request makes no second run.
  spec::Job job;
  std::string snapshot;      ///< The work folder's archive in `Home::snapshots()`.
  targets::Context context;  ///< The values of the job's secrets are read from its `env`.
  bool fresh = false;        ///< Start from nothing, whatever `checkpoints` holds.
  std::optional<Sweep> sweep;
  std::optional<Reuse> reuse;
  std::string user;
  /// From a team's server: all the variables that the job may see, in place of `context`'s.
  std::optional<Environment> own_secrets;
};
MUSTER_FIELDS(Submit, id, job, snapshot, context, fresh, sweep, reuse, user, own_secrets)

/// What it takes to submit a run again.
struct Recipe {
  static constexpr std::string_view type = "recipe";
  /// Its `checkpoints` and `outputs` lead where that run's did, and its `limits` are as they stand.
  spec::Job job;
  std::string snapshot;  ///< In `Home::snapshots()`.
};
MUSTER_FIELDS(Recipe, job, snapshot)

struct Recall {
  static constexpr std::string_view type = "recall";
  using Reply = Recipe;
  std::string id;
};
MUSTER_FIELDS(Recall, id)

/// Raises limits of a run that is live or kept. Each is a new total, and lowering one is refused.
struct Extend {
  static constexpr std::string_view type = "extend";
  using Reply = Update;
  std::string id;
  std::optional<double> budget;
  std::optional<Millis> time;
  std::optional<int> restarts;
  std::optional<Millis> keep;  ///< Counts from the run's end or, if that is past, from now.
};
MUSTER_FIELDS(Extend, id, budget, time, restarts, keep)

/// Offers the caller's credentials to a live run, which takes them if its own have expired.
struct Renew {
  static constexpr std::string_view type = "renew";
  using Reply = Update;
  std::string id;
  Environment caller_env;
};
MUSTER_FIELDS(Renew, id, caller_env)

struct Holding {
  std::string run_id;
  targets::Lease lease;
};
MUSTER_FIELDS(Holding, run_id, lease)

struct Holdings {
  static constexpr std::string_view type = "holdings";
  std::string installation;
  std::vector<Holding> held;  ///< By live and kept runs.
};
MUSTER_FIELDS(Holdings, installation, held)

struct ListHoldings {
  static constexpr std::string_view type = "list_holdings";
  using Reply = Holdings;
};

std::string new_run_id();

/// The runs that meet every condition.
struct List {
  static constexpr std::string_view type = "list";
  using Reply = Runs;
  bool live_only = false;  ///< A run that keeps its machines counts as live.
  /// An id; else a name; else the start of an id. Empty for any.
  std::string reference;
  std::map<std::string, std::string> labels;
  std::string signature;  ///< As `spec::signature_of` gives it. Empty for any.

  // As `store::Selection` has them. They apply first. With a `reference`, only `limit` does.
  std::string user;
  std::string search;
  std::string before;
  std::int64_t changed_after = -1;
  int limit = -1;
};
MUSTER_FIELDS(List, live_only, reference, labels, signature, user, search, before, changed_after,
              limit)

struct Measure {
  static constexpr std::string_view type = "measure";
  using Reply = Measures;
  std::string id;
  std::optional<Instant> since;  ///< For `history`.
  bool latest_only = false;      ///< Of samples and strides.
};
MUSTER_FIELDS(Measure, id, since, latest_only)

/// Writes the database to a new file.
struct CopyStore {
  static constexpr std::string_view type = "copy_store";
  using Reply = Runs;
  std::string file;
};
MUSTER_FIELDS(CopyStore, file)

/// Replies at once; the run then stops and cleans up. A final run only gives up what it kept.
struct Cancel {
  static constexpr std::string_view type = "cancel";
  using Reply = Update;
  std::string id;
  bool force = false;  ///< Give up on nodes that cannot be reached.
};
MUSTER_FIELDS(Cancel, id, force)

struct LogFilter {
  std::optional<int> node;
  std::optional<int> rank;
  std::optional<int> attempt;
  /// Lets the first reply skip most of the output before the last `tail` lines.
  std::optional<std::int64_t> tail;
};
MUSTER_FIELDS(LogFilter, node, rank, attempt, tail)

/// What is new since `cursor`. With an empty cursor, or of a final run, it is answered at once;
/// otherwise once the run has changed or there is more output. Output is in order for each node,
/// and merged by time across them.
struct Watch {
  static constexpr std::string_view type = "watch";
  using Reply = Update;
  std::string id;
  Cursor cursor;
  std::optional<LogFilter> logs;  ///< Absent for no output.
};
MUSTER_FIELDS(Watch, id, cursor, logs)

/// Refused with the remedy `retry` while the run is about to have its nodes.
struct OpenShell {
  static constexpr std::string_view type = "open_shell";
  using Reply = ShellAccess;
  std::string id;
  int node = 0;
  std::vector<std::string> argv;  ///< Empty for an interactive shell.
  bool terminal = false;
  Environment caller_env;
};
MUSTER_FIELDS(OpenShell, id, node, argv, terminal, caller_env)

/// For a live run, the outputs as they are now.
struct FindOutputs {
  static constexpr std::string_view type = "find_outputs";
  using Reply = OutputSources;
  std::string id;
  targets::Context context;
};
MUSTER_FIELDS(FindOutputs, id, context)

using Request = std::variant<Hello, Submit, List, Cancel, Watch, OpenShell, FindOutputs, Recall,
                             Extend, ListHoldings, Renew, Measure, CopyStore>;
using Reply = std::variant<Refused, Welcome, Runs, Update, ShellAccess, OutputSources, Recipe,
                           Holdings, Measures>;

}  // namespace muster::api
