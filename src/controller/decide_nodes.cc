#include <algorithm>

#include <fmt/core.h>

#include "controller/decision.h"

namespace muster::controller {
namespace {

using namespace std::chrono_literals;
using protocol::Reason;

/// Of connections in a row that a host turns away, before it counts as out of reach.
constexpr int most_refusals = 6;
constexpr int most_collect_failures = 3;
/// Less than this is more likely the link's delay than a difference of clocks.
constexpr Millis least_clock_lag = 1s;

Millis backoff(int failures) { return std::min<Millis>(100ms * (1 << std::min(failures, 8)), 15s); }

/// A pool's machines stand, and have one all the same.
bool has_provider(const targets::Lease& lease) { return !lease.standing || !lease.name.empty(); }

}  // namespace

void Decision::on(const event::Linked& linked) {
  if (!is_present(linked.node)) return;
  NodeState& node = run_.nodes[linked.node];
  node.linked = true;
  node.link_failures = 0;
  node.problem.clear();
  const Millis lag = now_ - linked.clock.value_or(now_);
  node.clock_lag = std::chrono::abs(lag) < least_clock_lag ? 0ms : lag;
  if (linked.assigned && node.stage == Stage::unassigned) node.stage = Stage::live;
  if (run_.phase == Phase::linking) {
    const auto is_linked = [this](int serial) { return run_.nodes[serial].linked; };
    if (linked.assigned || std::ranges::all_of(members(), is_linked)) start_work();
    return;
  }
  if (!linked.assigned) {
    node.applied = 0;
    node.held = false;
  }
  if (!linked.assigned && node.stage == Stage::unassigned && node.in_gang &&
      job_.recovery.enabled) {
    // Its assignment may never have arrived. But it may also have been at work and lost its disk
    // before we heard of that, and must then not enter the same formation as if it were new.
    node.in_gang = false;
    const bool was_whole = run_.is_whole;
    break_gang(
        {.reason = Reason::node_lost, .what = name(linked.node) + " does not have its assignment"});
    if (was_whole && run_.trouble) run_.trouble->counted = true;  // It is no failure of the job's.
  }
  if (linked.assigned || node.stage != Stage::live) return advance(linked.node);
  lose(linked.node, "its files are gone");
  end_node(linked.node, Outputs::none);
}

void Decision::on(const event::LinkBroke& broke) {
  const int serial = broke.node;
  if (!is_present(serial)) return;
  NodeState& node = run_.nodes[serial];
  const bool was_linked = std::exchange(node.linked, false);
  const bool passing = broke.why.remedy == Remedy::retry;
  ++node.link_failures;
  if (!was_linked || !passing) node.problem = to_string(broke.why);
  // This machine may have slept, and timers do not count that time.
  if (was_linked && run_.alarm) act(action::Wake{std::max(*run_.alarm - now_, 0ms)});

  if (run_.phase == Phase::linking && (!passing || node.link_failures > most_refusals)) {
    return drop_lease(broke.why);
  }
  if (run_.forced && !(was_linked && passing)) return abandon(serial);
  const bool unreachable = !was_linked && (!passing || node.link_failures > most_refusals);
  if (unreachable && may_give_up(node)) give_up(serial);
  if (!is_present(serial)) return;
  if (!was_linked && has_provider(*run_.lease)) act(action::Inquire{serial});
  // What ended a working link for good reason, such as our full disk, will not pass at once.
  act(action::Connect{serial, was_linked && !passing ? 5s : backoff(node.link_failures)});
}

void Decision::on(const event::AgentDied& died) {
  if (!is_present(died.node)) return;
  NodeState& node = run_.nodes[died.node];
  node.applied = 0;
  if (node.stage > Stage::live) return advance(died.node);
  if (node.in_gang && node.rank == 0 && !run_.attempts.empty()) {
    // We have its whole journal, in which the last step is the last sign of life.
    AttemptRecord& attempt = run_.attempts.back();
    if (attempt.first_step && !attempt.took) attempt.took = attempt.last_step;
  }
  lose(died.node, "its agent died or its host restarted");
  end_node(died.node, died.has_outputs ? Outputs::on_node : Outputs::none);
}

void Decision::on(const event::SnapshotMissing& missing) {
  if (run_.phase != Phase::working) return;
  end_with({.reason = Reason::start_failed, .what = missing.why.what, .hint = missing.why.hint});
}

void Decision::on(const event::Collected& collected) {
  const int serial = collected.node;
  NodeState& node = run_.nodes[serial];
  if (!is_present(serial) || node.stage != Stage::collecting) return;
  if (collected.result) {
    node.outputs = Outputs::stored;
    node.collect_problem.clear();
  } else {
    const Error& why = collected.result.error();
    node.collect_problem = to_string(why);
    // Trouble on the way there never counts against the outputs.
    if (node.linked && why.remedy != Remedy::retry) ++node.collect_failures;
    if (node.collect_failures < most_collect_failures && !run_.forced) {
      return act(action::Collect{serial, why.remedy == Remedy::retry ? 5s : 1s});
    }
    note(fmt::format("cannot collect the outputs of {}: {}", name(serial), node.collect_problem));
  }
  node.stage = Stage::ended;
  advance(serial);
}

void Decision::on(const event::Dismissed& dismissed) {
  if (!is_present(dismissed.node)) return;
  NodeState& node = run_.nodes[dismissed.node];
  if (run_.lease->standing) node.kept = dismissed.kept;
  if (node.retired && !node.kept.empty()) {
    note(fmt::format("files of the former {} stay there, in {}", name(dismissed.node), node.kept));
  } else if (node.kept != dismissed.kept) {
    note(fmt::format(
        "{} has files in {} that are no outputs; they go with it, unless that is shared storage",
        name(dismissed.node), dismissed.kept));
  }
  let_go(dismissed.node);
}

void Decision::advance(int serial) {
  const NodeState& node = run_.nodes[serial];
  if (!is_present(serial)) return;
  if (!node.linked) return act(action::Connect{serial});
  if (run_.phase != Phase::working || node.stage == Stage::collecting) return;
  if (node.stage == Stage::ended) {
    return node.held && is_keeping() ? tell_allowance(serial) : act(action::Dismiss{serial});
  }
  if (node.retired && !node.in_gang) {
    return act(action::Tell{serial, protocol::Cancel{.at_once = true, .replaced = true}});
  }
  const bool ends_by_itself = node.in_gang && run_.concluded;
  if (run_.cancelling || (run_.outcome && !ends_by_itself)) {
    return act(action::Tell{serial, protocol::Cancel{.at_once = run_.forced}});
  }
  instruct(serial);
}

void Decision::advance_all() {
  for (int serial = 0; serial < std::ssize(run_.nodes); ++serial) advance(serial);
}

/// Repeats all that the node should know. An agent ignores what it has heard before.
void Decision::instruct(int serial) {
  const NodeState& node = run_.nodes[serial];
  const int formation = run_.formation.number;
  if (node.stage == Stage::unassigned) act(action::Assign{serial});
  tell_allowance(serial);
  if (!node.in_gang) return;
  if (run_.moving && run_.is_whole && node.rank == 0 && vacancies(run_).empty()) {
    act(action::Tell{serial, protocol::Vacate{"the run is leaving this place"}});
  }
  act(action::Tell{serial, protocol::Form{run_.formation}});
  if (!run_.is_whole) {
    act(action::Tell{serial,
                     protocol::Break{.formation = formation, .cause = run_.trouble->cause}});
  } else if (node.rank > 0 && run_.gang_port != 0) {
    act(action::Tell{serial, protocol::JoinGang{.formation = formation, .port = run_.gang_port}});
  }
}

void Decision::tell_allowance(int serial) {
  if (run_.phase != Phase::working || !is_present(serial) || !run_.nodes[serial].linked) return;
  act(action::Allow{serial});
}

void Decision::end_node(int serial, Outputs outputs) {
  NodeState& node = run_.nodes[serial];
  node.in_gang = false;
  node.outputs = outputs;
  node.stage = outputs == Outputs::on_node ? Stage::collecting : Stage::ended;
  if (run_.lease->standing && !node.held) stop_paying(node, at_);
  node.stage == Stage::collecting ? act(action::Collect{serial}) : advance(serial);
}

void Decision::abandon(int serial) {
  NodeState& node = run_.nodes[serial];
  if (node.stage > Stage::unassigned && run_.lease->standing) node.kept = node.machine.folder;
  if (node.stage == Stage::collecting) {
    note(fmt::format("cannot collect the outputs of {}: {}", name(serial), node.problem));
  }
  const bool may_run = node.stage == Stage::live && !node.unreachable;
  note(fmt::format("gave up on {}{}: {}", name(serial),
                   may_run ? ", where the job may still be running" : "", node.problem));
  let_go(serial);
}

/// A call that makes the machine may be under way. So it is left to `Release`, which waits for
/// that.
void Decision::forgo(int serial) {
  NodeState& node = run_.nodes[serial];
  node.stage = Stage::gone;
  if (run_.lease->standing) stop_paying(node, now_);
}

void Decision::let_go(int serial) {
  NodeState& node = run_.nodes[serial];
  node.stage = Stage::gone;
  node.linked = node.in_gang = node.held = false;
  if (run_.lease->standing) stop_paying(node, now_);
  act(action::Disconnect{serial});
  if (node.retired) act(action::Discard{serial});
}

}  // namespace muster::controller
