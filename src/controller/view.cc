#include "controller/view.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/lists.h"
#include "base/text.h"
#include "controller/assignment.h"
#include "controller/ledger.h"
#include "controller/roaming.h"

namespace muster::controller {
namespace {

using api::State;
using protocol::Reason;

State state_of(const RunState& run) {
  if (!run.is_final) {
    if (run.attempts.empty()) {
      return run.phase <= Phase::placing ? State::pending : State::provisioning;
    }
    return run.restarting ? State::recovering : State::running;
  }
  if (run.outcome->reason == Reason::completed) return State::succeeded;
  return run.outcome->reason == Reason::cancelled ? State::cancelled : State::failed;
}

int exit_code_of(const protocol::Outcome& outcome) {
  if (outcome.reason == Reason::completed) return 0;
  if (outcome.reason == Reason::cancelled) return 130;
  if (protocol::is_limit(outcome.reason)) return 124;
  return outcome.status ? outcome.status->code : 125;
}

std::string status_of(const RunState& run) {
  if (run.phase == Phase::admitting) return "queued: waiting for its turn in the sweep";
  if (run.phase != Phase::working || (!run.waiting_for.empty() && !run.ended_at)) {
    return run.waiting_for;
  }
  for (const NodeState& node : run.nodes) {
    const bool collecting = node.stage == Stage::collecting && node.problem.empty();
    const std::string& problem = collecting ? node.collect_problem : node.problem;
    if (node.stage >= Stage::gone || node.unreachable || problem.empty()) continue;
    // While the job may be healthy, giving the node up is not advice to offer.
    const bool can_force = (run.cancelling || run.outcome) && !run.forced;
    return fmt::format("waiting for node {}: {}{}", node.rank, problem,
                       can_force ? "; `muster cancel --force` gives it up" : "");
  }
  const auto any_at = [&](Stage stage) {
    return std::ranges::count(run.nodes, stage, &NodeState::stage) > 0;
  };
  if (run.concluded && any_at(Stage::live)) return "storing the last checkpoint and outputs";
  if (run.cancelling && any_at(Stage::live)) {
    return "stopping the job's processes on " + counted(std::ssize(run.lease->machines), "node");
  }
  return any_at(Stage::collecting) ? "collecting outputs" : "";
}

std::string where_of(const spec::Job& job, const RunState& run) {
  if (run.lease) return to_string(run.lease->place);
  std::vector<std::string> places;
  places.reserve(job.where.size());
  for (const spec::Place& place : job.where) {
    // A cloud's places are many, and the planner's.
    add_once(places, place.rental ? place.target : to_string(place));
  }
  return join(places, ",");
}

std::vector<api::Node> nodes_of(const RunState& run) {
  std::vector<api::Node> nodes;
  if (run.phase == Phase::acquiring) return nodes;
  for (const targets::Machine& machine : run.lease->machines) {
    const NodeState& node = run.nodes[machine.serial];
    nodes.push_back({.rank = node.rank,
                     .host = machine.name,
                     .address = machine.address,
                     .gpu_model = machine.gpu_model,
                     .gpus = machine.gpus,
                     .kept = node.kept});
  }
  return nodes;
}

}  // namespace

api::Run view_of(const Submission& submission, const RunState& run, const RunFolder& folder,
                 Instant now) {
  const spec::Job& job = submission.job;
  api::Run view{.id = submission.id,
                .name = job.name,
                .state = state_of(run),
                .status = status_of(run),
                .labels = job.labels,
                .where = where_of(job, run),
                .node_count = job.nodes,
                .attempts = static_cast<int>(run.attempts.size()),
                .usd = usd_spent_by(run, now),
                .submitted_at = submission.at,
                .timeline = run.timeline,
                .limits = run.limits,
                .running_time = running_time(run, now),
                .charges = charges_by(run, now),
                .goodput = goodput(run, now),
                .step = run.step,
                .checkpoints = checkpoint_location(located(submission, run), folder),
                .checkpoint = run.checkpoint,
                .arrangement = job.arrangement,
                .continued = run.continued,
                .user = submission.user};
  for (const AttemptRecord& attempt : run.attempts) {
    if (const auto seconds = attempt.step_seconds()) view.step_seconds = seconds;
  }
  if (!run.attempts.empty()) view.started_at = run.attempts.front().started_at;
  if (run.lease) {
    view.usd_per_hour = run.lease->usd_per_hour;
    view.nodes = nodes_of(run);
    view.is_rented = run.lease->place.rental.has_value();
    view.can_be_entered = !run.lease->self_governing;
  }
  if (!run.nodes.empty()) {
    view.ranks_per_node =
        tells_ranks_apart(starter_of(job)) ? processes_per_node(job, run.nodes.back().machine) : 1;
  }
  if (run.is_final) {
    view.outcome = run.outcome;
    view.exit_code = exit_code_of(*run.outcome);
    view.ended_at = run.ended_at;
    if (run.phase != Phase::done) view.kept_until = run.kept_until;
  }
  return view;
}

}  // namespace muster::controller
