#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "api/messages.h"
#include "protocol/assignment.h"
#include "spec/job.h"
#include "spot/policy.h"
#include "targets/context.h"
#include "targets/lease.h"

/// What the store keeps of a run. The fields that are listed make up the stored format.
namespace muster::controller {

struct Submission {
  std::string id;
  spec::Job job;
  std::string snapshot;
  Instant at;
  std::string installation;
  bool fresh = false;
  std::optional<api::Sweep> sweep;
  std::optional<protocol::Patch> patch;  ///< For machines that were taken over.
  std::string user;
};
MUSTER_FIELDS(Submission, id, job, snapshot, at, installation, fresh, sweep, patch, user)

/// Stored encrypted, and only while the run is live.
struct RunSecrets {
  targets::Context context;
  std::string gang_key;
  std::optional<Environment> own_secrets;  ///< As `api::Submit` has them.
};
MUSTER_FIELDS(RunSecrets, context, gang_key, own_secrets)

enum class Phase {
  admitting,  ///< Waits for its turn in a sweep.
  placing,    ///< Holds nothing, and waits for a lease.
  acquiring,  ///< Has a lease, and waits for its machines.
  linking,    ///< Waits for every agent to answer. None has work yet, so the lease can be dropped.
  working,    ///< Lost nodes are replaced, and finished ones kept, within this phase.
  releasing,  ///< Goes back to `placing` afterwards, unless there is an outcome.
  done,
};
MUSTER_VALUES(Phase, admitting, placing, acquiring, linking, working, releasing, done)

enum class Stage {
  awaited,     ///< The provider has yet to give it.
  unassigned,  ///< As far as we have heard.
  live,
  collecting,  ///< The job has ended there, and its outputs are being fetched.
  ended,       ///< Nothing more is needed from it.
  gone,        ///< We have no more to do with its agent.
  returned,    ///< The provider has confirmed that it is ours no longer.
};
MUSTER_VALUES(Stage, awaited, unassigned, live, collecting, ended, gone, returned)

enum class Outputs { none, on_node, stored, delivered };
MUSTER_VALUES(Outputs, none, on_node, stored, delivered)

/// One machine that the run has, or had.
struct NodeState {
  targets::Machine machine;
  spec::Place place;
  int rank = 0;
  Stage stage = Stage::awaited;
  std::uint64_t applied = 0;  ///< The end of the last event that was taken from its journal.
  bool started = false;       ///< An attempt has run there.
  Outputs outputs = Outputs::none;
  std::string kept;  ///< Its folder, if files of the job's stay there.

  int formation = 0;                 ///< The last that it was put in.
  bool in_gang = false;              ///< It is still in that one, as far as we have heard.
  bool retired = false;              ///< It will be in no other.
  bool unreachable = false;          ///< It was retired for that.
  bool held = false;                 ///< Its agent stays after the run.
  std::optional<Instant> missed_at;  ///< When its peers lost it.
  int failed_joins = 0;              ///< Of others to it.

  std::optional<double> usd_per_hour;
  Instant paid_from;
  std::optional<Instant> paid_to;

  // True of this controller only, and so not stored.
  bool linked = false;
  Millis clock_lag{};  ///< Behind ours.
  int link_failures = 0;
  std::string problem;  ///< With the link.
  int collect_failures = 0;
  std::string collect_problem;
};
MUSTER_FIELDS(NodeState, machine, place, rank, stage, applied, started, outputs, kept, formation,
              in_gang, retired, unreachable, held, missed_at, failed_joins, usd_per_hour, paid_from,
              paid_to)

/// Spans are from the attempt's start.
struct AttemptRecord {
  Instant started_at;
  std::optional<Millis> took;
  bool is_timed = false;  ///< `took` is node 0's word, and not our estimate.
  std::optional<Millis> first_step;
  Millis last_step{};
  Millis lasting{};  ///< The work until then is in a checkpoint, or was finished.
  /// The numbers that the job gave those two steps.
  std::int64_t first_step_number = 0;
  std::int64_t last_step_number = 0;
  double speed = 1;  ///< Of its place, as the job's `pacing` has it.

  /// Nothing until it has made steps enough to tell.
  std::optional<double> step_seconds() const;
};
MUSTER_FIELDS(AttemptRecord, started_at, took, is_timed, first_step, last_step, lasting,
              first_step_number, last_step_number, speed)

/// A host on which the run has had trouble. It is chosen again only for want of others.
struct Suspect {
  std::string name;
  std::string id;
  int strikes = 0;  ///< Since the run last made progress.
  bool set_aside = false;
  std::optional<Instant> barred_until;
};
MUSTER_FIELDS(Suspect, name, id, strikes, set_aside, barred_until)

/// An entry of `where` whose provider has turned the run away. It is passed over meanwhile.
struct Refusal {
  int choice = 0;
  Error why;
  std::optional<Instant> until;  ///< Absent for a run that does not wait for capacity.
};
MUSTER_FIELDS(Refusal, choice, why, until)

/// From the loss of a formation until the next attempt starts.
struct Trouble {
  protocol::Outcome cause;
  Instant since;
  bool counted = false;  ///< In the tally.
};
MUSTER_FIELDS(Trouble, cause, since, counted)

/// A run's time is its machine's uptime and an offset, so setting the clock moves no limit.
struct RunClock {
  std::string boot;
  Millis offset{};
};
MUSTER_FIELDS(RunClock, boot, offset)

/// For a run that chooses between spot and on-demand places. Options are entries of its `where`.
struct Pace {
  spot::History history;
  std::optional<Instant> scouted_at;
  Millis longest_start{};  ///< From getting machines to the first step on them.
  Millis longest_unsaved{};

  // True of this controller only, and so not stored.
  std::vector<spot::Option> options;  ///< Empty until it has scouted.
  bool scouting = false;
  std::optional<int> wanted;
  bool leaves_by_choice = false;
};
MUSTER_FIELDS(Pace, history, scouted_at, longest_start, longest_unsaved)

/// Where a run's checkpoints and outputs have roamed to. Empty for the job's own location.
struct Stores {
  std::string checkpoints;
  std::string outputs;
};
MUSTER_FIELDS(Stores, checkpoints, outputs)

struct RunState {
  Phase phase = Phase::admitting;
  RunClock clock;
  std::string waiting_for;
  bool has_queued = false;
  int leases_dropped = 0;
  int first_choice = 0;           ///< The entry of `where` to try first.
  std::vector<Refusal> refusals;  ///< Since it last got machines.
  spec::Limits limits;
  Millis keep{};

  std::optional<targets::Lease> lease;
  std::optional<Instant> tagged_expiry;  ///< As the provider last confirmed it.
  std::vector<NodeState> nodes;          ///< By serial.
  std::vector<Suspect> suspects;

  protocol::Formation formation;  ///< The latest, as it was made.
  std::vector<int> formed_of;     ///< Its nodes' serials, by rank.
  int gang_port = 0;
  bool is_whole = false;  ///< No one has said that it is broken.
  std::optional<Trouble> trouble;
  bool moving = false;  ///< All nodes are to go, and the run to be placed anew.

  protocol::Tally tally;
  std::vector<AttemptRecord> attempts;
  bool restarting = false;
  std::optional<std::int64_t> step;
  std::optional<api::Checkpoint> checkpoint;
  int checkpoints = 0;     ///< That it has committed.
  bool continued = false;  ///< From another run's checkpoint.
  Pace pace;

  Stores stores;
  std::optional<Stores> lease_stores;  ///< Copies that become `stores` once its machines work.
  std::vector<std::string> havens;     ///< The bucket at each cloud that they have been copied to.
  bool stays_abroad = false;           ///< They could not be copied back.

  bool cancelling = false;
  bool forced = false;
  bool concluded = false;  ///< The gang is ending by itself.
  std::optional<protocol::Outcome> outcome;
  std::optional<Instant> ended_at;
  std::optional<Instant> kept_until;
  bool is_final = false;  ///< Users see it as over. It may still hold machines that it has kept.
  std::vector<api::Moment> timeline;

  // True of this controller only, and so not stored.
  bool in_queue = false;
  bool provider_busy = false;  ///< With `Acquire`, `Release` or `Ferry`, which never overlap.
  int ferry_failures = 0;
  std::optional<Instant> told_deadline;
  std::optional<Instant> alarm;
  std::optional<Instant> salvage_until;  ///< For the journals of machines that have expired.
};
MUSTER_FIELDS(RunState, phase, clock, waiting_for, has_queued, leases_dropped, first_choice, limits,
              keep, lease, tagged_expiry, nodes, suspects, formation, formed_of, gang_port,
              is_whole, trouble, moving, tally, attempts, restarting, step, checkpoint, cancelling,
              forced, concluded, outcome, ended_at, kept_until, is_final, timeline, continued, pace,
              refusals, stores, lease_stores, havens, stays_abroad, checkpoints)

RunState first_state(const spec::Job& job);

/// Ties the run's clock to this boot, if it is not already.
void set_clock(RunState& run);
/// Only after `set_clock`.
Instant time_of(const RunState& run);
/// What the wall clock will show at `time`. The two differ once it has been set.
Instant date_of(Instant time, const RunClock& clock);

/// Of the machines of its lease.
protocol::Formation next_formation(const RunState& run, const spec::Job& job);

/// The ranks whose nodes are retired and not yet replaced.
std::vector<int> vacancies(const RunState& run);

}  // namespace muster::controller
