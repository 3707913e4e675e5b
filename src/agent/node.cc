#include "agent/node.h"

#include <algorithm>

#include <fmt/core.h>

#include "agent/failure.h"
#include "base/socket.h"
#include "protocol/output.h"
#include "protocol/setup_key.h"

namespace muster::agent {
namespace {

using protocol::Outcome;
using protocol::Parting;
using protocol::Reason;

constexpr int setup_rank = protocol::Output::setup_rank;
/// How long a node that is in no formation waits to hear from a controller.
constexpr Millis controller_patience = std::chrono::minutes(15);

}  // namespace

Node::Node(Parts parts, protocol::Assignment assignment, Inheritance inheritance,
           std::function<void()> on_gone)
    : loop_(parts.loop),
      recorder_(parts.recorder),
      assignment_(std::move(assignment)),
      own_(std::move(inheritance)),
      on_gone_(std::move(on_gone)),
      around_{.folder = parts.folder,
              .interface = interface_of(assignment_.peers[assignment_.node].address),
              .attempt = assignment_.attempt},
      errands_(loop_, assignment_, parts.folder, recorder_, parts.courier) {
  recorder_.begin(assignment_);
  recorder_.event(protocol::Accepted{assignment_.run_id});
  if (!own_.workload) own_.workload = std::make_unique<Workload>(loop_, parts.folder, recorder_);
  own_.workload->report_to({
      .on_ready = [this] { set_up(); },
      .on_output =
          [this](int rank, std::string_view bytes) {
            if (member_) member_->on_output(rank, bytes);
          },
      .on_exited = [this](const Exited& exited) { on_exited(exited); },
      .on_gone = [this](const Error& why) { on_workload_gone(why); },
  });
  if (!assignment_.notice.empty()) {
    notice_watch_.emplace(loop_, assignment_.notice, [this] { hear_notice(); });
  }
}

bool Node::takes_patch() const { return !own_.snapshot.empty(); }

std::optional<std::string> Node::awaited_archive() const {
  if (phase_ != Phase::awaiting_archive) return std::nullopt;
  return takes_patch() ? assignment_.patch->name : assignment_.snapshot;
}

void Node::prepare() {
  if (phase_ != Phase::awaiting_archive) return;
  const Preparation::Plan plan{.archive = *awaited_archive(),
                               .is_patch = takes_patch(),
                               .needs_image = !own_.workload->exists()};
  phase_ = Phase::preparing;
  own_.snapshot.clear();
  preparation_.emplace(loop_, assignment_, around_.folder, recorder_, errands_, plan,
                       [this](const auto& engine) { on_prepared(engine); });
}

void Node::on_prepared(const Result<std::optional<ContainerEngine>>& engine) {
  if (phase_ != Phase::preparing || outcome_) return;
  if (!engine) return fail(Reason::start_failed, engine.error());
  own_.snapshot = assignment_.snapshot;
  if (own_.workload->exists()) return set_up();
  own_.engine = *engine;
  const auto started = own_.workload->start(preparation_->keeper_command());
  if (!started) fail(Reason::start_failed, started.error());
}

void Node::set_up() {
  if (outcome_) return;
  if (assignment_.setup.empty()) return become_ready();
  const std::string earlier_key = std::exchange(own_.setup_key, "");
  if (earlier_key == protocol::setup_key(assignment_, around_.folder.work())) {
    recorder_.event(protocol::Remark{"setup is unchanged, and is skipped"});
    return become_ready();
  }
  if (!earlier_key.empty()) {
    // The earlier setup's daemons would hold the ports and locks that the new ones want.
    return own_.workload->halt({.with_daemons = true}, [this](Halted /*halted*/) {
      if (own_.workload->exists()) set_up();
    });
  }
  phase_ = Phase::setting_up;
  recorder_.event(protocol::Remark{"running setup"});
  own_.workload->launch({{Process{.rank = setup_rank,
                                  .text = assignment_.setup,
                                  .variables = node_variables(assignment_, around_)}}});
}

void Node::on_exited(const Exited& exited) {
  if (phase_ == Phase::ready && member_) return member_->on_exited(exited);
  if (phase_ != Phase::setting_up) return;
  if (exited.status.ok()) return become_ready();
  stop(health::diagnose(describe_failure(assignment_, exited, recorder_.last_lines(exited.rank)),
                        recorder_.tail(exited.rank), {}));
}

void Node::become_ready() {
  phase_ = Phase::ready;
  if (!assignment_.setup.empty())
    own_.setup_key = protocol::setup_key(assignment_, around_.folder.work());
  // From now on a halt spares what `setup` left running.
  own_.workload->launch({});
  if (is_in_formation()) member_->report_ready();
}

void Node::on_workload_gone(const Error& why) {
  if (phase_ == Phase::ending || phase_ == Phase::delivering) return deliver();
  if (has_ended()) return leave();
  if (phase_ == Phase::preparing) {
    const std::string_view what = own_.engine ? "the container" : "the job";
    return fail(Reason::start_failed, {.what = fmt::format("cannot start {}: {}", what, why.what)});
  }
  const std::string_view what = own_.engine ? "the container" : "the job's parent process";
  const Outcome loss{.reason = Reason::node_lost,
                     .what = fmt::format("on {}: {} is gone: {}", name(), what, why.what),
                     .node = assignment_.node,
                     .fault = protocol::Fault::node};
  workload_loss_ = loss;
  if (member_ && member_->is_heard()) return member_->report_failure(loss);
  end(loss, assignment_.recovery.enabled ? Parting::gave_up : Parting::finished);
}

void Node::obey(const protocol::Allow& allow) {
  allowance_ = allow.allowance;
  allowed_at_ = uptime();
  around_.restarts = allowance_.restarts;
  if (is_in_formation()) member_->allow(allowance_);
  if (is_kept()) hold();
  budget_.reset();
  if (!allowance_.holding) return;
  budget_ = loop_.after(*allowance_.holding, [this] {
    if (is_kept()) return give_up();
    if (!outcome_) stop(protocol::limit_reached(Reason::budget_limit));
  });
}

void Node::obey(const protocol::Form& form) {
  const protocol::Formation& formation = form.formation;
  if (outcome_ || (member_ && member_->formation() >= formation.number)) return;
  if (is_in_formation()) strand({.reason = Reason::node_lost, .what = "its gang was formed anew"});
  assignment_.peers = formation.peers;
  member_.emplace(
      Member::Parts{loop_, assignment_, around_, recorder_, *own_.workload, errands_},
      formation.number,
      Member::Handlers{.on_conclude = [this](const Outcome& outcome) { conclude(outcome); },
                       .on_finish = [this](const Outcome& why) { on_formation_finished(why); }});
  const auto entered = member_->enter(formation).and_then(
      [this] { return write_hostfile(assignment_, around_.folder); });
  if (!entered) return fail(Reason::start_failed, entered.error());

  protocol::Allowance left = allowance_;
  if (left.holding) *left.holding -= uptime() - allowed_at_;
  member_->allow(left);
  if (is_doomed_) hear_notice();
  // The last formation may have broken for another cause, and so never passed this one on.
  if (workload_loss_) member_->report_failure(*workload_loss_);
  // The last formation's processes may not all be gone yet.
  if (phase_ != Phase::ready) return;
  own_.workload->halt({.grace = {}}, [this](Halted /*halted*/) {
    if (is_in_formation() && own_.workload->exists()) member_->report_ready();
  });
}

void Node::obey(const protocol::JoinGang& join) {
  if (is_in_formation() && member_->formation() == join.formation) member_->join(join.port);
}

void Node::obey(const protocol::Break& broken) {
  if (!is_in_formation() || member_->formation() != broken.formation) return;
  protocol::Outcome loss = broken.cause;
  loss.reason = Reason::node_lost;  // Whatever began it, the gang now lacks a node.
  if (member_->is_heard()) return member_->report_failure(loss);
  member_->leave();
  on_formation_finished(loss);
}

void Node::obey(const protocol::Cancel& cancel) {
  const Outcome cancelled{.reason = Reason::cancelled, .what = "cancelled"};
  is_cancelled_ = true;
  if (is_kept()) return give_up();
  if (!cancel.at_once) return stop(cancelled);
  may_deliver_ = false;
  if (phase_ == Phase::delivering) return record_end(false);
  if (is_in_formation() && !cancel.replaced) member_->report_failure(cancelled);
  end(cancelled, Parting::finished);
}

void Node::hear_controller() {
  patience_ = loop_.after(controller_patience, [this] {
    if (member_ && member_->is_heard()) return;
    end({.reason = Reason::node_lost,
         .what = name() + " was left with no gang and no controller, and gave up",
         .node = assignment_.node},
        Parting::gave_up);
  });
}

void Node::obey(const protocol::Vacate& vacate) {
  if (is_doomed_ || outcome_) return;
  why_vacated_ = vacate.why;
  hear_notice();
}

void Node::hear_notice() {
  if (is_kept()) return give_up();
  if (outcome_) return;
  if (!std::exchange(is_doomed_, true)) recorder_.event(protocol::Doomed{});
  if (!is_in_formation()) return;
  member_->report_failure({.reason = Reason::preempted,
                           .what = why_vacated_.value_or(name() + " is being preempted"),
                           .node = assignment_.node,
                           .fault = protocol::Fault::node});
}

void Node::fail(Reason reason, const Error& error) {
  stop({.reason = reason,
        .what = fmt::format("on {}: {}", name(), error.what),
        .hint = error.hint,
        .node = assignment_.node});
}

void Node::stop(const Outcome& outcome) {
  if (!member_ || !member_->is_heard()) {
    if (is_in_formation()) member_->report_failure(outcome);
    return end(outcome, Parting::finished);
  }
  if (!stopping_for_) stopping_for_ = outcome;
  member_->report_failure(outcome);
}

void Node::conclude(const Outcome& outcome) {
  outcome_ = outcome;
  recorder_.event(protocol::Stopped{});
  if (phase_ >= Phase::setting_up) own_.workload->halt({}, [](Halted /*halted*/) {});
}

void Node::on_formation_finished(const Outcome& cause) {
  if (outcome_ || stopping_for_) {
    return end(outcome_ ? *outcome_ : *stopping_for_, Parting::finished);
  }
  // A first formation that cannot gather shows a fault in the network's set-up.
  const bool never_met = cause.reason == Reason::start_failed && member_->formation() == 1;
  if (never_met || !assignment_.recovery.enabled) return end(cause, Parting::finished);
  strand(cause);
}

void Node::strand(const Outcome& cause) {
  member_->leave();
  // Given time, the job might save over what a newer attempt has written to a shared disk.
  if (phase_ == Phase::ready) own_.workload->halt({.grace = {}}, [](Halted /*halted*/) {});
  recorder_.event(protocol::Stranded{.formation = member_->formation(), .cause = cause});
  hear_controller();
}

ShellPlan Node::plan_shell() {
  if (phase_ <= Phase::preparing) {
    return {.refusal = Error{Remedy::retry, name() + " is still being prepared"}};
  }
  if (phase_ >= Phase::ending && (parting_ != Parting::kept || phase_ > Phase::kept)) {
    return {.refusal = Error{.what = "the job has ended"}};
  }
  had_shell_ = true;
  ShellPlan plan{.host_env = current_environment(),
                 .variables = node_variables(assignment_, around_)};
  if (own_.engine) {
    plan.enter = own_.engine->enter(around_.folder, false);
    plan.enter_with_terminal = own_.engine->enter(around_.folder, true);
  }
  return plan;
}

}  // namespace muster::agent
