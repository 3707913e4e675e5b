#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "base/describe.h"
#include "base/time.h"

/// The parts of a job file that reach the agents as they are.
namespace muster::protocol {

struct RecoveryPolicy {
  /// Whether the job is started again after a lost node, a preemption or a hang.
  bool enabled = true;
  /// How many attempts in a row may fail without progress.
  int tries = 5;
  /// How long a run waits for hosts that are out of reach to come back.
  Millis wait = std::chrono::hours(1);

  bool detect_hangs = true;
  /// How long the job may show no sign of life. Absent: it follows from the job's step times.
  std::optional<Millis> hang_timeout;
  /// A regular expression whose first group is the step. Empty for the formats that are built in.
  std::string step_pattern;

  /// Asks the job to save, before a preemption or a limit.
  int signal = SIGTERM;
  Millis grace = std::chrono::seconds(90);
};
MUSTER_FIELDS(RecoveryPolicy, enabled, tries, wait, detect_hangs, hang_timeout, step_pattern,
              signal, grace)

struct CheckpointPolicy {
  int keep = 3;                     ///< Generations; at least 2.
  std::string marker;               ///< A file name, besides the known ones. May be empty.
  std::vector<std::string> ignore;  ///< Patterns in `.gitignore` syntax, besides the known ones.
};
MUSTER_FIELDS(CheckpointPolicy, keep, marker, ignore)

enum class Profiler { nsys, torch };
MUSTER_VALUES(Profiler, nsys, torch)

struct Profile {
  Profiler tool = Profiler::nsys;
  std::vector<int> ranks{0};               ///< Empty for all.
  Millis delay = std::chrono::minutes(1);  ///< From the start of each attempt.
  Millis duration = std::chrono::seconds(10);
  std::string trace;  ///< For Nsight Systems' `--trace`; empty for its default.
};
MUSTER_FIELDS(Profile, tool, ranks, delay, duration, trace)

/// Who starts a job's ranks.
enum class Starter {
  each_node,       ///< `run` does, if there are several. It is started on each node.
  accelerate,      ///< Likewise, through Accelerate, which must be told of the nodes by flags.
  each_process,    ///< The agents, as torchrun would.
  mpirun,          ///< An `mpirun` of Muster's on node 0, which starts `run` for each.
  head,            ///< A launcher in `run` that logs in to the others. Only node 0 starts `run`.
  head_among_all,  ///< Likewise, but `run` asks which node it is on, so each starts it.
};
MUSTER_VALUES(Starter, each_node, accelerate, each_process, mpirun, head, head_among_all)

/// Whether one launcher starts the ranks of all nodes. The job then ends when that does.
inline bool is_central(Starter starter) { return starter >= Starter::mpirun; }
/// Whether the agents see each rank by itself.
inline bool tells_ranks_apart(Starter starter) { return starter >= Starter::each_process; }

enum class InputMode { automatic, copy, mount };
MUSTER_VALUES(InputMode, automatic, copy, mount)

struct Input {
  std::string variable;  ///< "MUSTER_INPUT_DATA"
  std::string from;      ///< A location.
  InputMode mode = InputMode::automatic;
};
MUSTER_FIELDS(Input, variable, from, mode)

}  // namespace muster::protocol
