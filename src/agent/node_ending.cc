// The end of a node's part in a run: its outputs, being kept, and leaving.

#include <algorithm>

#include "agent/container_reuse.h"
#include "agent/node.h"
#include "agent/process_tree.h"

namespace muster::agent {

using protocol::Parting;
using protocol::Reason;

void Node::end(const protocol::Outcome& outcome, Parting parting) {
  if (phase_ >= Phase::ending) return;
  const bool can_be_kept = parting == Parting::finished && phase_ >= Phase::setting_up &&
                           own_.workload->exists() && !is_cancelled_ && !is_doomed_ &&
                           outcome.reason != Reason::cancelled &&
                           outcome.reason != Reason::budget_limit;
  parting_ = can_be_kept && allowance_.keep > Millis(0) ? Parting::kept : parting;
  phase_ = Phase::ending;
  if (!outcome_) outcome_ = outcome;
  patience_.reset();
  if (member_) member_->leave();

  step_ = loop_.after(Millis(0), [this] {  // The preparation may be our caller.
    preparation_.reset();
    if (!own_.workload->exists()) return deliver();
    if (parting_ != Parting::kept) return own_.workload->end({});
    own_.workload->halt({}, [this](Halted /*halted*/) {
      own_.workload->inspect(HandBack{around_.folder.path()},
                             [this](const Findings& /*findings*/) { deliver(); });
    });
  });
}

void Node::deliver() {
  if (phase_ != Phase::ending) return;
  phase_ = Phase::delivering;
  std::string store = assignment_.outputs.store;
  if (parting_ == Parting::gave_up && !store.empty()) {
    // The run may have gone on elsewhere, and written newer files of the same names.
    may_deliver_ = may_deliver_ && !store.starts_with(protocol::link_scheme);
    store += "/lost-nodes/" + around_.folder.path().filename().native();
  }
  if (store.empty() || !may_deliver_ || !around_.folder.has_outputs()) return record_end(false);

  const storage::Deliver errand{.folder = around_.folder.outputs(),
                                .to = errands_.access_to(store)};
  step_ = errands_.run(errand, [this](const storage::Answer& answer) {
    if (answer.error) {
      recorder_.event(protocol::Remark{"cannot store the outputs of " + name() + ": " +
                                       to_string(*answer.error)});
    }
    record_end(!answer.error);
  });
}

void Node::record_end(bool delivered) {
  step_.reset();
  if (parting_ == Parting::kept && !own_.workload->exists()) parting_ = Parting::finished;
  if (parting_ != Parting::kept && std::exchange(had_shell_, false)) {
    kill_marked(node_marker(around_.folder));
  }
  phase_ = Phase::kept;
  delivered_ = delivered;
  recorder_.event(protocol::Ended{.outcome = *outcome_,
                                  .has_outputs = around_.folder.has_outputs(),
                                  .delivered = delivered,
                                  .parting = parting_});
  const bool is_paid_for = !allowance_.holding || uptime() < allowed_at_ + *allowance_.holding;
  const bool stays = parting_ == Parting::kept && is_paid_for && !is_cancelled_;
  stays ? hold() : give_up();
}

void Node::hold() {
  step_ = loop_.after(allowance_.keep, [this] { give_up(); });
}

void Node::give_up() {
  phase_ = Phase::leaving;
  own_.workload->exists() ? own_.workload->end({}) : leave();
}

void Node::leave() {
  phase_ = Phase::gone;
  if (had_shell_) kill_marked(node_marker(around_.folder));
  notice_watch_.reset();
  step_ = loop_.after(Millis(0), on_gone_);
}

bool Node::suits(const protocol::Assignment& next) const {
  return can_reuse_container(assignment_, next);
}

Inheritance Node::hand_on() {
  member_.reset();
  if (!own_.workload->exists()) return {.snapshot = own_.snapshot};
  return std::move(own_);
}

}  // namespace muster::agent
