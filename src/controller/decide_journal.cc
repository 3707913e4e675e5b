#include <algorithm>

#include <fmt/core.h>

#include "base/units.h"
#include "controller/decision.h"

namespace muster::controller {
namespace {

using namespace std::chrono_literals;
using protocol::Reason;

/// How far back in the timeline a remark counts as made already.
constexpr std::ptrdiff_t remarks_remembered = 8;

std::string of_step(std::optional<std::int64_t> step) {
  return step ? fmt::format(" of step {}", *step) : "";
}

}  // namespace

void Decision::on(const event::Journaled& entry) {
  NodeState& node = run_.nodes[entry.node];
  if (!is_present(entry.node) || entry.end <= node.applied) return;
  node.applied = entry.end;
  // Only the node knows when things happened while we were away.
  at_ = std::clamp(entry.event.at + node.clock_lag, std::min(node.paid_from, now_), now_);

  // A node that was given up may come back with news of a formation that is history.
  const protocol::Happening& what = entry.event.what;
  const bool is_history = node.retired && !node.in_gang;
  if (is_history && !std::holds_alternative<protocol::Ended>(what)) return;
  std::visit([&](const auto& each) { on(entry.node, each); }, what);
}

void Decision::on(int serial, const protocol::Accepted& /*accepted*/) {
  Stage& stage = run_.nodes[serial].stage;
  stage = std::max(stage, Stage::live);
}

void Decision::on(int /*serial*/, const protocol::Remark& remark) {
  const auto end = run_.timeline.end();
  const auto recent = end - std::min(std::ssize(run_.timeline), remarks_remembered);
  if (std::ranges::find(recent, end, remark.text, &api::Moment::text) != end) return;
  note(remark.text);
  run_.timeline.back().is_warning = remark.is_warning;
}

void Decision::on(int /*serial*/, const protocol::Gathering& gathering) {
  if (gathering.formation != run_.formation.number || gathering.port == 0) return;
  run_.gang_port = gathering.port;
  advance_all();
}

void Decision::on(int serial, const protocol::AttemptStarted& started) {
  run_.nodes[serial].started = true;
  // Such journals come at their own paces, and only node 0's tells of the attempt before.
  if (run_.lease->self_governing && run_.nodes[serial].rank > 0) return;
  if (started.attempt < std::ssize(run_.attempts)) return;
  close_attempt();
  run_.attempts.resize(started.attempt, {.started_at = at_, .took = 0ms});
  run_.attempts.push_back({.started_at = at_, .speed = speed_at(run_.lease->choice)});
  if (started.attempt > 0) note(fmt::format("attempt {} started", started.attempt));
  if (!run_.is_whole) return;
  run_.restarting = false;
  run_.trouble.reset();
  run_.leases_dropped = 0;
}

void Decision::on(int /*serial*/, const protocol::Stepped& stepped) {
  if (stepped.attempt >= std::ssize(run_.attempts)) return;
  AttemptRecord& attempt = run_.attempts[stepped.attempt];
  // The last step is told again when the attempt ends, which may be long after it was made.
  if (!attempt.first_step || stepped.step != attempt.last_step_number) {
    attempt.last_step = std::max(at_ - attempt.started_at, 0ms);
  }
  attempt.last_step_number = stepped.step;
  if (!attempt.first_step) {
    attempt.first_step = attempt.last_step;
    attempt.first_step_number = stepped.step;
    time_start(stepped.attempt);
  }
  run_.step = stepped.step;
  run_.tally.furthest_step =
      std::max<std::optional<std::int64_t>>(run_.tally.furthest_step, stepped.step);
}

void Decision::on(int /*serial*/, const protocol::Tallied& tallied) {
  run_.tally = tallied.tally;
  if (!run_.tally.progressed) return;
  for (Suspect& suspect : run_.suspects) suspect.strikes = 0;
}

void Decision::on(int /*serial*/, const protocol::AttemptEnded& ended) {
  if (ended.attempt >= std::ssize(run_.attempts)) return;
  run_.attempts[ended.attempt].took = ended.took;
  run_.attempts[ended.attempt].is_timed = true;
}

void Decision::close_attempt() {
  if (run_.attempts.empty() || run_.attempts.back().is_timed) return;
  AttemptRecord& attempt = run_.attempts.back();
  const Millis so_far = std::max(at_ - attempt.started_at, 0ms);
  attempt.took = std::min(so_far, attempt.took.value_or(so_far));
}

void Decision::on(int /*serial*/, const protocol::Checkpointed& saved) {
  if (saved.attempt >= std::ssize(run_.attempts)) return;
  AttemptRecord& attempt = run_.attempts[saved.attempt];
  if (!run_.checkpoint) note("committed the first checkpoint" + of_step(saved.step));
  const Millis unsaved =
      saved.into_attempt - std::max(attempt.lasting, attempt.first_step.value_or(0ms));
  run_.pace.longest_unsaved = std::max(run_.pace.longest_unsaved, unsaved);
  attempt.lasting = saved.into_attempt;
  ++run_.checkpoints;
  run_.checkpoint = {.name = saved.name,
                     .step = saved.step,
                     .bytes = saved.bytes,
                     .at = attempt.started_at + saved.into_attempt};
}

void Decision::on(int /*serial*/, const protocol::Restored& restored) {
  run_.checkpoint = {.name = restored.name,
                     .step = restored.step,
                     .bytes = restored.bytes,
                     .at = restored.saved_at};
  const std::string checkpoint =
      fmt::format("the checkpoint{} ({})", of_step(restored.step), format_size(restored.bytes));
  if (restored.run_id == submission_.id || !run_.attempts.empty()) {
    return note("restoring " + checkpoint);
  }
  run_.continued = true;
  note(fmt::format("continuing from {} that run {} saved; `--fresh` would start anew", checkpoint,
                   restored.run_id));
}

void Decision::on(int /*serial*/, const protocol::Stopped& /*stopped*/) {
  run_.concluded = true;
  mark_end();
  if (!run_.lease->standing || run_.kept_until) return;
  for (const int member : run_.formed_of) stop_paying(run_.nodes[member], at_);
}

void Decision::on(int serial, const protocol::Ended& ended) {
  NodeState& node = run_.nodes[serial];
  const bool speaks_for_run = node.in_gang || !node.retired;
  const bool was_leader = node.in_gang && node.rank == 0;
  const bool is_first = speaks_for_run && !run_.outcome;
  node.held = ended.parting == protocol::Parting::kept;
  node.in_gang = false;

  if (ended.parting == protocol::Parting::gave_up) {
    if (speaks_for_run) break_gang(ended.outcome);
    retire(serial);
  } else if (is_first) {
    run_.outcome = ended.outcome;
    mark_end();
  } else if (was_leader && ended.outcome.reason != Reason::cancelled &&
             run_.outcome->reason != Reason::completed) {
    // Node 0 heard from everyone, while another may have seen only that node 0 went away.
    run_.outcome = ended.outcome;
  }
  if (speaks_for_run && ended.outcome.reason == Reason::node_lost) blame(ended.outcome);
  end_node(serial, ended.delivered     ? Outputs::delivered
                   : ended.has_outputs ? Outputs::on_node
                                       : Outputs::none);
  if (is_first) advance_all();
}

}  // namespace muster::controller
