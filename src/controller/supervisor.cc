#include "controller/supervisor.h"

#include "base/codec.h"
#include "controller/view.h"

namespace muster::controller {
namespace {

constexpr Millis save_pause = std::chrono::seconds(2);

/// These take and give up nothing. So a job that has filled our disk can still be cancelled. If
/// `Disconnect` had to wait, it would end a link that was opened after it.
bool needs_no_record(const Action& action, const RunState& run) {
  if (const auto* tell = std::get_if<action::Tell>(&action)) {
    return run.cancelling && std::holds_alternative<protocol::Cancel>(tell->message);
  }
  return std::holds_alternative<action::Connect>(action) ||
         std::holds_alternative<action::Disconnect>(action) ||
         std::holds_alternative<action::Wake>(action);
}

}  // namespace

Result<std::unique_ptr<Supervisor>> Supervisor::adopt(Services& services, Submission submission,
                                                      RunSecrets secrets, RunState state) {
  auto run = std::make_unique<Supervisor>(services, std::move(submission), std::move(secrets),
                                          std::move(state));
  TRY(run->open_targets());
  run->handle(event::Adopted{});
  return run;
}

Supervisor::Supervisor(Services& services, Submission submission, RunSecrets secrets,
                       RunState state)
    : services_(services),
      submission_(std::move(submission)),
      secrets_(std::move(secrets)),
      state_(std::move(state)),
      folder_(services.home, submission_.id),
      saved_(encode_json(state_)) {
  set_clock(state_);
}

Result<> Supervisor::open_targets() {
  std::vector<std::shared_ptr<const targets::Target>> opened;
  opened.reserve(submission_.job.where.size());
  for (const spec::Place& place : submission_.job.where) {
    opened.push_back(TRY(services_.open_target(place, context())));
  }
  targets_ = std::move(opened);
  return {};
}

void Supervisor::offer_credentials(const Environment& caller) {
  if (!state_.lease || state_.lease->name.empty() || renewing_) return;
  renewing_ = services_.loop.in_background(
      [target = target(), lease = *state_.lease, caller] { return target->renewal(lease, caller); },
      [this](std::optional<Environment> renewed) {
        renewing_.reset();
        if (!renewed || !state_.lease) return;
        secrets_.context.env = std::move(*renewed);
        // If this fails, the next controller is offered them again.
        std::ignore = services_.store.replace_secrets(submission_.id, encode(secrets_));
        if (!open_targets()) return;
        for (auto& [node, link] : links_) link.retarget(target());
      });
}

api::Run Supervisor::view() const {
  api::Run view = view_of(submission_, state_, folder_, time_of(state_));
  for (const PortForward& forward : forwards_) view.ports.push_back(forward.ports());
  for (const auto& [node, link] : links_) {
    if (link.copy_problem()) view.status = to_string(*link.copy_problem());
  }
  if (save_problem_) view.status = to_string(*save_problem_);
  return view;
}

void Supervisor::handle(const Event& event) {
  for (Action& action : decide(state_, submission_, event, time_of(state_))) {
    pending_.push_back(std::move(action));
  }
  may_have_changed_ = true;
  settling_ = services_.loop.after(Millis(0), [this] { settle(); });
}

Result<> Supervisor::save() {
  if (!may_have_changed_) return {};
  std::string state = encode_json(state_);
  if (state != saved_) {
    store::Store& store = services_.store;
    TRY(state_.phase == Phase::done ? store.close_run(submission_.id, state)
                                    : store.update_run(submission_.id, state));
    saved_ = std::move(state);
  }
  may_have_changed_ = false;
  return {};
}

void Supervisor::accept_stored(RunState state) {
  state_ = std::move(state);
  saved_ = encode_json(state_);
  pending_.clear();
  links_.clear();
  settling_ = services_.loop.after(Millis(0), [this] { settle(); });
}

void Supervisor::settle() {
  const auto saved = save();
  save_problem_ = saved ? std::nullopt : std::optional(saved.error());
  if (!saved) settling_ = services_.loop.after(save_pause, [this] { settle(); });

  for (Action& action : std::exchange(pending_, {})) {
    if (saved || needs_no_record(action, state_)) {
      std::visit([this](const auto& each) { perform(each); }, action);
    } else {
      pending_.push_back(std::move(action));
    }
  }
  follow_ports();
  follow_queue();
  if (saved && state_.phase == Phase::done) return services_.on_closed(submission_.id);
  services_.on_change(submission_.id);
}

void Supervisor::follow_ports() {
  std::optional<int> node;
  if (state_.phase == Phase::working) node = state_.lease->machines.front().serial;
  if (node && state_.nodes[*node].stage == Stage::awaited) node.reset();
  if (std::exchange(forwarded_node_, node) == node) return;
  forwards_.clear();
  if (!node) return;
  for (const int port : submission_.job.ports) {
    forwards_.emplace_back(services_.loop, *target(), state_.nodes[*node].machine, port);
  }
}

void Supervisor::follow_queue() {
  const std::size_t held =
      state_.lease ? state_.lease->machines.size() + state_.lease->leaving.size() : 0;
  const bool gave_some_up = held < std::exchange(machines_held_, held);
  if (!state_.in_queue && placing_) {
    placing_.reset();
    services_.placer.withdraw(submission_.id);
  } else if (gave_some_up) {
    services_.placer.reconsider();
  }
}

}  // namespace muster::controller
