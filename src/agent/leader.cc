#include "agent/leader.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/units.h"

namespace muster::agent {
namespace {

using namespace std::chrono_literals;
using protocol::Outcome;
using protocol::Reason;

bool is_loss(Reason reason) { return reason == Reason::node_lost || reason == Reason::preempted; }

/// A weightier cause explains a lighter one, or leaves it no consequence.
int weight(const Outcome& cause) {
  switch (cause.reason) {
    case Reason::job_failed: return 0;
    case Reason::hung: return 1;
    case Reason::node_lost:
    case Reason::preempted: return 2;
    case Reason::completed: return 4;
    default: return 3;
  }
}

Halt halt_after(const Outcome& cause) {
  if (cause.reason == Reason::hung) return {.grace = 5s, .with_evidence = true};
  // With a node gone no whole checkpoint can be saved, and a part would spoil one on a shared disk.
  return is_loss(cause.reason) ? Halt{.grace = 0s} : Halt{};
}

}  // namespace

Leader::Leader(Outlet& outlet, const protocol::Assignment& assignment,
               protocol::Formation formation)
    : outlet_(outlet),
      assignment_(assignment),
      formation_(std::move(formation)),
      roster_(outlet, assignment.node_count()),
      checkpoints_(outlet, roster_, assignment, [this] { on_saved(); }),
      limits_(outlet,
              {.on_near = [this](const Outcome& limit) { ask_to_save(limit); },
               .on_reached = [this](const Outcome& limit,
                                    Millis grace) { interrupt(limit, {.grace = grace}); }}) {
  if (is_checked_) return;
  preflight_.emplace(outlet, roster_, assignment,
                     [this](const auto& failure) { on_checked(failure); });
}

void Leader::allow(const protocol::Allowance& allowance) {
  restarts_allowed_ = allowance.restarts;
  limits_.allow(allowance);
  if (!saving_ || !is_limit(saving_->cause.reason) || limits_.bars_start()) return;
  // The signal cannot be taken back, and an exit after it would prove nothing: start again.
  if (std::exchange(attempt_.reprieved, true)) return;
  saving_->deadline = outlet_.after(assignment_.recovery.grace, [this, cause = saving_->cause] {
    interrupt(cause, {.grace = 0s});
  });
}

void Leader::hear(int node, const Report& report) {
  std::visit([&](const auto& each) { on(node, each); }, report);
}

void Leader::lose(int node, const Outcome& loss) {
  roster_.lose(node);
  interrupt(loss, halt_after(loss));
}

void Leader::on(int node, const Ready& ready) {
  if (phase_ != Phase::gathering) return;
  ready_[node] = ready;
  restore_if_gathered();
}

void Leader::on_checked(const std::optional<Outcome>& failure) {
  if (failure) return interrupt(*failure);
  is_checked_ = true;
  restore_if_gathered();
}

void Leader::restore_if_gathered() {
  if (phase_ != Phase::gathering || !is_checked_ || std::ssize(ready_) < roster_.size()) return;
  phase_ = Phase::restoring;
  std::vector<storage::Peer> vaults;
  vaults.reserve(ready_.size());
  for (const auto& [rank, each] : ready_) {
    vaults.push_back({.address = assignment_.peers[rank].address, .port = each.vault_port});
  }
  checkpoints_.open(formation_, std::move(vaults), [this](const Result<>& done) { start(done); });
}

void Leader::start(const Result<>& restored) {
  if (const auto limit = limits_.bars_start()) return interrupt(*limit);
  const Result<int> port = restored.and_then([this] { return outlet_.claim_port(); });
  if (!port) {
    return interrupt({.reason = Reason::start_failed,
                      .what = (restored ? "" : "cannot use `checkpoints`: ") + port.error().what,
                      .hint = port.error().hint});
  }
  phase_ = Phase::running;
  attempt_ = {.number = tally_.attempts++, .started_at = outlet_.now()};
  Start order{.attempt = attempt_.number, .master_port = *port, .head_folder = ready_[0].folder};
  for (const auto& [node, ready] : ready_) order.ports.push_back(ready.port);
  roster_.tell_all(order);
  limits_.start_attempt();
  checkpoints_.watch(attempt_.number);
  if (assignment_.recovery.detect_hangs) {
    hang_watch_.emplace(outlet_, roster_, hang_rules(),
                        [this](const Outcome& hang) { interrupt(hang, halt_after(hang)); });
  }
}

health::HangRules Leader::hang_rules() const {
  health::HangRules rules{.timeout = assignment_.recovery.hang_timeout,
                          .doublings = tally_.doublings,
                          .doubted_step = tally_.doubted_step,
                          .earlier_start_up = tally_.start_up};
  rules.node_names.reserve(roster_.size());
  for (int node = 0; node < roster_.size(); ++node) {
    rules.node_names.push_back(assignment_.name_of_node(node));
  }
  return rules;
}

void Leader::on(int /*node*/, const StepSeen& seen) {
  if (phase_ != Phase::running && phase_ != Phase::stopping) return;
  if (seen.loss) attempt_.pedometer.hear_loss(*seen.loss);
  // Where several ranks print each step, the one that is ahead speaks for all.
  const std::optional<StepSeen>& last = attempt_.last_step;
  if (last && (seen.rank == last->rank ? seen.step == last->step : seen.step <= last->step)) return;

  const Millis now = outlet_.now();
  const Millis age = now - attempt_.started_at;
  if (!last) tally_.start_up = age;
  attempt_.pedometer.hear_step(seen.step, seen.total_steps, now);
  if (!last || now - attempt_.step_recorded_at >= std::clamp<Millis>(age / 10, 2s, 1min)) {
    attempt_.step_recorded_at = now;
    outlet_.record(attempt_.pedometer.take(attempt_.number));
  }
  attempt_.last_step = seen;
  if (tally_.furthest_step < seen.step) {
    tally_.furthest_step = seen.step;
    attempt_.went_further = true;
    note_progress();
  }
  if (hang_watch_) hang_watch_->hear_step(seen.step);
  checkpoints_.hear_step(seen.step);
}

void Leader::on(int node, const GpusSeen& seen) {
  if (phase_ != Phase::running) return;
  idle_for_[node] = seen.idle ? idle_for_[node] + seen.span : 0ms;
  const Millis limit = *assignment_.idle_limit;
  const auto is_past = [&](const auto& entry) { return entry.second >= limit; };
  if (std::ranges::count_if(idle_for_, is_past) < roster_.size()) return;
  interrupt({.reason = Reason::idle_limit,
             .what = "its GPUs did nothing for " + format_duration(limit),
             .hint = "if that is as it should be, raise `limits.idle`"},
            {.grace = assignment_.recovery.grace});
}

void Leader::note_progress() {
  if (!std::exchange(tally_.progressed, true)) outlet_.record(protocol::Tallied{tally_});
}

void Leader::on_saved() {
  note_progress();
  // A job may save on the signal and carry on. Before a limit that is time well spent.
  if (saving_ && saving_->cause.reason == Reason::preempted &&
      checkpoints_.saved_at() > saving_->since) {
    saving_->deadline =
        outlet_.after(0ms, [this] { interrupt(Outcome(saving_->cause), {.grace = 0s}); });
  }
}

void Leader::on(int node, const Done& done) {
  if (phase_ != Phase::running) return;
  attempt_.done[node] = done;
  stop_if_done();
}

void Leader::on(int /*node*/, const Failed& failed) {
  const Outcome& cause = failed.outcome;
  const bool is_of_a_rank = cause.reason == Reason::job_failed || cause.reason == Reason::hung;
  if (is_of_a_rank && phase_ != Phase::running && phase_ != Phase::stopping) return;
  if (phase_ == Phase::running && cause.reason == Reason::preempted) return ask_to_save(cause);
  if (is_of_a_rank && saving_) {
    // Ranks fall as others leave, and those that still save must not be cut short.
    if (!saving_->failure) saving_->failure = cause;
    return;
  }
  interrupt(cause, halt_after(cause));
}

void Leader::ask_to_save(const Outcome& cause) {
  if (phase_ != Phase::running || saving_) return;
  saving_ = {.cause = cause, .since = outlet_.now()};
  saving_->asking = roster_.ask_all(
      AskToSave{}, [this](const Replies<Signalled>& replies) { on_signalled(replies); });
  if (cause.reason != Reason::preempted) return;
  saving_->deadline =
      outlet_.after(assignment_.recovery.grace, [this, cause] { interrupt(cause, {.grace = 0s}); });
}

void Leader::on_signalled(const Replies<Signalled>& replies) {
  std::set<int>& savers = saving_->savers.emplace();
  for (int node = 0; node < roster_.size(); ++node) {
    if (replies.of[node].any) savers.insert(node);
  }
  const bool preempted = saving_->cause.reason == Reason::preempted;
  const bool is_time = saving_->cause.reason == Reason::time_limit;
  const std::string limit = is_time ? "the time limit is near" : "the budget is nearly spent";
  const std::string signal = signal_name(assignment_.recovery.signal);
  outlet_.record(protocol::Remark{fmt::format(
      "{}; {}", preempted ? saving_->cause.what : limit,
      savers.empty() ? "the job does not handle " + signal + ", so it cannot be asked to save"
                     : "asked the job to save, with " + signal)});
  if (!savers.empty()) {
    checkpoints_.hear_signal(saving_->since,
                             std::ranges::any_of(replies.of, &Signalled::was_writing));
    hang_watch_.reset();
    return stop_if_done();
  }
  const Saving unheard = *std::exchange(saving_, std::nullopt);
  stop_if_done();
  if (preempted) return interrupt(unheard.cause, {.grace = 0s});
  if (unheard.failure) interrupt(*unheard.failure);
}

void Leader::stop_if_done() {
  if (!saving_) {
    const bool is_over = is_central(assignment_.starter)
                             ? attempt_.done.contains(0)
                             : std::ssize(attempt_.done) == roster_.size();
    if (!is_over) return;
    cause_ = Outcome{};
  } else {
    const auto is_done = [this](int node) { return attempt_.done.contains(node); };
    if (!saving_->savers || !std::ranges::all_of(*saving_->savers, is_done)) return;
    cause_ = saving_->cause;
    if (is_limit(cause_->reason)) cause_->what += ", and the job exited when it was asked to save";
  }
  stop({.grace = 0s},
       std::ranges::all_of(attempt_.done, [](const auto& each) { return each.second.clean; }));
}

bool Leader::is_lifted(const Outcome& cause) const {
  return attempt_.reprieved && is_limit(cause.reason) && cause.reason != Reason::idle_limit &&
         !limits_.bars_start();
}

void Leader::interrupt(const Outcome& cause, Halt halt) {
  if (concluded_ || phase_ == Phase::over) return;
  if (cause_ && weight(cause) <= (is_lifted(*cause_) ? 1 : weight(*cause_))) return;
  // A cancellation that comes while the gang stops does not hide why it stopped.
  const bool is_last_failure =
      cause_ && cause_->reason == Reason::job_failed && tally_.restarts >= restarts_allowed_;
  if (is_last_failure && cause.reason == Reason::cancelled) return;
  cause_ = cause;
  if (phase_ == Phase::running) return stop(halt, false);
  if (phase_ != Phase::stopping) wind_up();
}

void Leader::stop(const Halt& halt, bool clean_exit) {
  phase_ = Phase::stopping;
  hang_watch_.reset();
  saving_.reset();
  // Killing what the job left behind would close a file that it has yet to finish.
  if (clean_exit) return salvage(true);
  checkpoints_.hear_halt();
  Halt of_ranks = halt;
  of_ranks.spares_launcher = is_central(assignment_.starter);
  halting_ = roster_.ask_all(of_ranks, [this, at = outlet_.now(),
                                        hung = halt.with_evidence](const Replies<Halted>& replies) {
    for (int node = 0; node < roster_.size(); ++node) {
      if (!replies.of[node].stuck) continue;
      interrupt({.reason = Reason::node_lost,
                 .what = "a process on " + assignment_.name_of_node(node) + " cannot be killed",
                 .node = node,
                 .fault = protocol::Fault::node});
    }
    checkpoints_.hear_signal(at, std::ranges::any_of(replies.of, &Halted::was_writing));
    halt_launcher(!hung && replies.complete && std::ranges::all_of(replies.of, &Halted::clean));
  });
}

void Leader::halt_launcher(bool clean_exit) {
  if (!is_central(assignment_.starter)) return salvage(clean_exit);
  halting_ = roster_.ask_all(
      Halt{.grace = 1s}, [=, this](const Replies<Halted>& /*replies*/) { salvage(clean_exit); });
}

void Leader::salvage(bool clean_exit) {
  if (attempt_.last_step) outlet_.record(attempt_.pedometer.take(attempt_.number));
  outlet_.record(protocol::AttemptEnded{.attempt = attempt_.number, .took = limits_.end_attempt()});
  checkpoints_.salvage(clean_exit, [this] {
    if (!is_lifted(*cause_)) return choose_next();
    // After a clean exit, the ranks that did not take the signal still run.
    halting_ = roster_.ask_all(Halt{.grace = 0s},
                               [this](const Replies<Halted>& /*replies*/) { choose_next(); });
  });
}

std::optional<std::int64_t> Leader::last_step() const {
  return attempt_.last_step ? std::optional(attempt_.last_step->step) : std::nullopt;
}

void Leader::choose_next() {
  // Step numbers may start again with each epoch or attempt, so a checkpoint counts whatever its
  // step. But a job that saves and then fails where it failed before is going round in circles.
  const std::optional<std::int64_t> step = last_step();
  if (std::exchange(tally_.ended_at_step, step) == step && step && !attempt_.went_further) {
    tally_.progressed = false;
  }
  const bool own_error = cause_->reason == Reason::job_failed;
  const bool restarts =
      own_error ? tally_.restarts < restarts_allowed_
                : is_lifted(*cause_) || (cause_->reason == Reason::hung && retries_hang());
  if (restarts && own_error) ++tally_.restarts;
  outlet_.record(protocol::Tallied{tally_});
  if (!restarts) return wind_up();

  const Outcome cause = *std::exchange(cause_, std::nullopt);
  outlet_.record(protocol::Restarting{.cause = cause});
  phase_ = Phase::restoring;
  const bool left_by_itself = own_error && cause.status && cause.status->code < 128;
  checkpoints_.roll_back(left_by_itself, [this](const Result<>& done) { start(done); });
}

bool Leader::retries_hang() {
  if (!assignment_.recovery.enabled) return false;
  const std::optional<std::int64_t> step = last_step();
  const bool recurs = tally_.doublings > 0 && (!step || step == tally_.doubted_step);
  tally_.doublings = recurs ? tally_.doublings + 1 : 1;
  if (!recurs) tally_.doubted_step = step;

  // Hangs at one step come from the job, and hangs at any step on one node from that node.
  const bool names_node = cause_->node && !cause_->status && roster_.size() > 1;
  if (names_node && !hung_nodes_.insert(*cause_->node).second && !recurs) {
    cause_->fault = protocol::Fault::node;
    regroups_ = true;
    return false;
  }
  const auto last = tally_.count_loss(*cause_, assignment_.recovery.tries);
  if (last) cause_ = last;
  return !last;
}

void Leader::wind_up() {
  const bool was_flushing = std::exchange(phase_, Phase::flushing) == Phase::flushing;
  const bool regroups = is_loss(cause_->reason) || (cause_->reason == Reason::hung && regroups_);
  if (!regroups || !assignment_.recovery.enabled) {
    concluded_ = true;
    roster_.tell_all(Conclude{*cause_});
  } else if (!was_flushing) {
    outlet_.record(protocol::Restarting{.cause = *cause_, .regroups = true});
    halting_ = roster_.ask_all(Halt{.grace = 0s}, [](const Replies<Halted>& /*replies*/) {});
  }
  checkpoints_.flush([this] {
    phase_ = Phase::over;
    roster_.tell_all(Finish{*cause_});
  });
}

}  // namespace muster::agent
