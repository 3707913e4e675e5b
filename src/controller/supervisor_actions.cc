// Carries out what `decide` asks for.

#include "controller/ledger.h"
#include "controller/roaming.h"
#include "controller/supervisor.h"

namespace muster::controller {
namespace {

Placer::Repair repair_for(const RunState& run) {
  Placer::Repair repair{.lease = *run.lease, .ranks = vacancies(run), .lingering = *run.lease};
  repair.lingering.machines.clear();
  repair.lingering.leaving.clear();
  for (const NodeState& node : run.nodes) {
    if (node.retired && node.stage != Stage::returned) {
      repair.lingering.machines.push_back(node.machine);
    }
  }
  return repair;
}

void add_misgivings(const RunState& run, Placer::Request& request) {
  for (const Refusal& refusal : run.refusals) request.refusals[refusal.choice] = refusal.why;
  request.has_bars = run.trouble && !run.refusals.empty() && !request.job.pacing;
  for (const Suspect& suspect : run.suspects) {
    auto& list = suspect.set_aside || suspect.barred_until ? request.set_aside : request.suspects;
    list.insert(list.end(), {suspect.name, suspect.id});
    request.has_bars = request.has_bars || (suspect.barred_until && !suspect.set_aside);
  }
  for (const NodeState& node : run.nodes) {
    if (!node.unreachable || node.stage >= Stage::gone) continue;
    request.set_aside.insert(request.set_aside.end(), {node.machine.name, node.machine.id});
    request.has_bars = true;
  }
}

}  // namespace

Briefing Supervisor::briefing() const {
  return brief(located(submission_, state_), secrets_, folder_, target()->capabilities());
}

std::shared_ptr<const targets::Target> Supervisor::target() const {
  return targets_.at(state_.lease->choice);
}

NodeLink* Supervisor::link(int node) {
  const auto found = links_.find(node);
  return found == links_.end() ? nullptr : &found->second;
}

Placer::Request Supervisor::placer_request(Instant not_before) {
  Placer::Request request{.run_id = submission_.id,
                          .job = submission_.job,
                          .targets = targets_,
                          .submitted_at = submission_.at,
                          .not_before = not_before,
                          .has_queued = state_.has_queued || state_.trouble,
                          .first_choice = state_.first_choice,
                          .first_serial = static_cast<int>(state_.nodes.size()),
                          .on_answer = [this](const Event& answer) { handle(answer); }};
  add_misgivings(state_, request);
  return request;
}

void Supervisor::perform(const action::Place& place) {
  // Surveys are dated by the wall clock.
  const Instant not_before = date_of(place.not_before, state_.clock);
  placing_ = services_.loop.after(place.delay, [this, not_before] {
    if (!state_.in_queue) return;
    Placer::Request request = placer_request(not_before);
    if (state_.lease) request.repair = repair_for(state_);
    request.first_choice_only = submission_.job.pacing && !state_.lease;
    services_.placer.enqueue(std::move(request));
  });
}

void Supervisor::perform(const action::Scout& scout) {
  scouting_ = services_.loop.after(
      scout.delay, [this] { scouting_ = services_.placer.scout(placer_request(wall_time())); });
}

void Supervisor::ask_provider(Subscription& slot, Millis delay, ProviderCall call) {
  call_later(slot, delay, [call = std::move(call), target = target(), lease = *state_.lease] {
    return call(*target, lease);
  });
}

void Supervisor::call_later(Subscription& slot, Millis delay,
                            std::function<std::optional<Event>()> work) {
  slot = services_.loop.after(delay, [this, &slot, work = std::move(work)] {
    slot = services_.loop.in_background(work, [this, &slot](const std::optional<Event>& answer) {
      slot.reset();
      if (answer) handle(*answer);
    });
  });
}

void Supervisor::perform(const action::Acquire& acquire) {
  const spec::Job job = located(submission_.job, state_);
  targets::Launch launch{
      .job = job,
      .assignment = for_node(briefing().common, job, state_, state_.lease->machines.front().serial),
      .snapshot = services_.home.snapshots() / submission_.snapshot};
  if (state_.lease->self_governing) {
    launch.job.keep = state_.keep;
    RunState formed = state_;
    launch.formation = formed.formation = next_formation(state_, job);
    launch.allowance = allowance(formed, job, time_of(state_));
  }
  ask_provider(provider_call_, acquire.delay,
               [launch, clock = state_.clock](const auto& target, const auto& lease) {
                 targets::Lease dated = lease;
                 if (auto& expiry = dated.tags.expires_at) *expiry = date_of(*expiry, clock);
                 auto progress = target.acquire(dated, launch);
                 if (progress) progress->lease.tags = lease.tags;
                 return event::Acquired{std::move(progress)};
               });
}

void Supervisor::perform(const action::Release& release) {
  machine_calls_.clear();
  ask_provider(provider_call_, release.delay, [](const auto& target, const auto& lease) {
    return event::Released{target.release(lease)};
  });
}

void Supervisor::perform(const action::Ferry& ferry) {
  auto work = [voyage = Voyage{submission_, state_, secrets_.context.env, folder_.path()},
               bound_for = ferry.homeward ? nullptr : target()] {
    return event::Ferried{!bound_for,
                          bound_for ? voyage.cross_to(*bound_for) : voyage.return_home()};
  };
  call_later(provider_call_, ferry.delay, std::move(work));
}

void Supervisor::perform(const action::Discard& discard) {
  if (state_.phase != Phase::working) return;
  ask_provider(
      machine_calls_[discard.node], discard.delay,
      [machine = state_.nodes[discard.node].machine](const auto& target, const auto& lease) {
        return event::Discarded{machine.serial, target.discard(lease, machine)};
      });
}

void Supervisor::perform(const action::Inquire& inquire) {
  const NodeState& node = state_.nodes[inquire.node];
  // Links may fail faster than the provider answers.
  if (node.stage >= Stage::gone || machine_calls_[inquire.node]) return;
  ask_provider(machine_calls_[inquire.node], Millis(0),
               [machine = node.machine](const auto& target, const auto& lease) {
                 const auto why = target.ending_of(lease, machine).value_or(std::nullopt);
                 return why ? std::optional<Event>(event::Vanished{machine.serial, *why})
                            : std::nullopt;
               });
}

void Supervisor::perform(const action::Wake& wake) {
  alarm_ = services_.loop.after(wake.delay, [this] { handle(event::Woke{}); });
}

void Supervisor::perform(const action::Connect& connect) {
  if (state_.nodes[connect.node].stage >= Stage::gone) return;
  const fs::path snapshots = services_.home.snapshots();
  const auto entry = links_.try_emplace(
      connect.node, services_.loop, target(), state_.nodes[connect.node].machine, submission_.id,
      NodeLink::Files{.journal = folder_.journal(connect.node),
                      .samples = folder_.samples(connect.node),
                      .strides = folder_.strides(),
                      .snapshot = snapshots / submission_.snapshot,
                      .patch = snapshots / submission_.patch.value_or(protocol::Patch{}).name},
      NodeLink::Handlers{.on_event = [this](const Event& event) { handle(event); },
                         .save = [this] { return save(); },
                         .on_output = [this] { services_.on_change(submission_.id); },
                         .roots = [this] { return briefing().roots; }});
  entry.first->second.connect(connect.delay);
}

void Supervisor::perform(const action::Disconnect& disconnect) {
  links_.erase(disconnect.node);
  downloads_.erase(disconnect.node);
}

void Supervisor::perform(const action::Assign& assign) {
  if (state_.phase != Phase::working) return;
  protocol::Assignment assignment =
      for_node(briefing().common, submission_.job, state_, assign.node);
  target()->adapt(assignment, *state_.lease, state_.nodes[assign.node].machine);
  perform(action::Tell{assign.node, protocol::Assign{std::move(assignment)}});
}

void Supervisor::perform(const action::Allow& allow) {
  if (state_.phase != Phase::working) return;
  const protocol::Allow message{.allowance = allowance(state_, submission_.job, time_of(state_)),
                                .tags = state_.lease->tags};
  perform(action::Tell{allow.node, message});
}

void Supervisor::perform(const action::Tell& tell) {
  if (NodeLink* node = link(tell.node)) node->tell(tell.message);
}

void Supervisor::perform(const action::Collect& collect) {
  const int node = collect.node;
  if (state_.nodes[node].stage != Stage::collecting) return;
  const targets::Machine& machine = state_.nodes[node].machine;
  downloads_.erase(node);
  downloads_.try_emplace(
      node, services_.loop,
      target()->agent_command(machine, {"pack", protocol::outputs_in(machine.folder)}, false),
      folder_.outputs(node), collect.delay,
      [this, node](Result<> result) { handle(event::Collected{node, std::move(result)}); });
}

void Supervisor::perform(const action::Dismiss& dismiss) {
  const NodeState& state = state_.nodes[dismiss.node];
  if (NodeLink* node = link(dismiss.node)) {
    node->dismiss({.outputs_stored = state.outputs >= Outputs::stored}, state.applied);
  }
}

}  // namespace muster::controller
