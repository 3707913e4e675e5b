#pragma once

#include <string>
#include <variant>

#include "base/time.h"
#include "protocol/outcome.h"
#include "protocol/sample.h"
#include "protocol/tally.h"

/// What an agent writes in its journal, between the records of output.
namespace muster::protocol {

/// Always the first record.
struct Accepted {
  static constexpr std::string_view type = "accepted";
  std::string run_id;
};
MUSTER_FIELDS(Accepted, run_id)

/// For the run's timeline. Of nodes that say the same thing, only the first is heard.
struct Remark {
  static constexpr std::string_view type = "remark";
  std::string text;  ///< "pulling busybox"
  bool is_warning = false;
};
MUSTER_FIELDS(Remark, text, is_warning)

struct AttemptStarted {
  static constexpr std::string_view type = "attempt_started";
  int attempt = 0;
};
MUSTER_FIELDS(AttemptStarted, attempt)

/// This machine is about to be taken away.
struct Doomed {
  static constexpr std::string_view type = "doomed";
};

/// The node has left its formation, which is broken, and waits to be given another.
struct Stranded {
  static constexpr std::string_view type = "stranded";
  int formation = 0;
  Outcome cause;
};
MUSTER_FIELDS(Stranded, formation, cause)

/// The job is over for good. Its last checkpoint and its outputs may have yet to be stored.
struct Stopped {
  static constexpr std::string_view type = "stopped";
};

enum class Parting {
  finished,
  kept,     ///< The node stays ready for a shell or another run.
  gave_up,  ///< It was stranded, and no controller came. The run may go on without it.
};
MUSTER_VALUES(Parting, finished, kept, gave_up)

/// Always the last record. None of the attempts' processes is left on the node.
struct Ended {
  static constexpr std::string_view type = "ended";
  Outcome outcome;
  bool has_outputs = false;  ///< The agent's own outputs folder is not empty.
  bool delivered = false;    ///< It was copied to the run's `outputs`.
  Parting parting = Parting::finished;
};
MUSTER_FIELDS(Ended, outcome, has_outputs, delivered, parting)

// The rest come from node 0 only.

struct Gathering {
  static constexpr std::string_view type = "gathering";
  int formation = 0;
  int port = 0;  ///< Where it waits for the other agents; 0 if there are none.
};
MUSTER_FIELDS(Gathering, formation, port)

/// Written for an attempt's first step, and then now and again.
struct Stepped {
  static constexpr std::string_view type = "stepped";
  int attempt = 0;
  std::int64_t step = 0;
  std::optional<std::int64_t> total_steps;  ///< If the job prints that.

  // Since the last of these.
  Millis span{};
  std::optional<double> step_seconds;
  std::optional<double> loss;  ///< The mean; infinite if one was not finite.
  Millis stalled{};            ///< What steps that took over twice the usual time added.
};
MUSTER_FIELDS(Stepped, attempt, step, total_steps, span, step_seconds, loss, stalled)

struct Tallied {
  static constexpr std::string_view type = "tallied";
  Tally tally;
};
MUSTER_FIELDS(Tallied, tally)

struct AttemptEnded {
  static constexpr std::string_view type = "attempt_ended";
  int attempt = 0;
  Millis took{};
};
MUSTER_FIELDS(AttemptEnded, attempt, took)

/// The attempt failed, and another is to follow.
struct Restarting {
  static constexpr std::string_view type = "restarting";
  Outcome cause;
  bool regroups = false;  ///< It needs a new formation.
};
MUSTER_FIELDS(Restarting, cause, regroups)

/// A checkpoint is committed.
struct Checkpointed {
  static constexpr std::string_view type = "checkpointed";
  std::string name;  ///< Empty for one that is used in place.
  std::optional<std::int64_t> step;
  std::int64_t bytes = 0;
  int attempt = 0;
  Millis into_attempt{};  ///< When the job saved it.
};
MUSTER_FIELDS(Checkpointed, name, step, bytes, attempt, into_attempt)

/// The first attempt of a formation goes on from this generation.
struct Restored {
  static constexpr std::string_view type = "restored";
  std::string name;
  std::optional<std::int64_t> step;
  std::int64_t bytes = 0;
  std::string run_id;  ///< Of the run that saved it.
  Instant saved_at;
};
MUSTER_FIELDS(Restored, name, step, bytes, run_id, saved_at)

using Happening =
    std::variant<Accepted, Remark, AttemptStarted, Doomed, Stranded, Stopped, Ended, Gathering,
                 Stepped, Tallied, AttemptEnded, Restarting, Checkpointed, Restored, Sampled>;

struct Event {
  Instant at;
  Happening what;
};
MUSTER_FIELDS(Event, at, what)

}  // namespace muster::protocol
