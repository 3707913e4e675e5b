#include "controller/admission.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "controller/assignment.h"
#include "controller/ledger.h"
#include "controller/roaming.h"

namespace muster::controller {
namespace {

std::vector<std::string> written_by(const Submission& run, const Home& home) {
  return {checkpoint_location(run, RunFolder(home, run.id)),
          spec::folder_for_run(run.job.outputs, run.id)};
}

std::optional<int> choice_for(const spec::Place& place, const spec::Job& job) {
  auto found = std::ranges::find(job.where, place);
  if (found == job.where.end()) found = std::ranges::find(job.where, key_of(place), spec::key_of);
  if (found == job.where.end()) return std::nullopt;
  return static_cast<int>(found - job.where.begin());
}

}  // namespace

Result<> check_sole_writer(const Submission& next, const Submission& other, const Home& home) {
  const bool may_meet = std::ranges::any_of(next.job.where, [&](const spec::Place& place) {
    return choice_for(place, other.job).has_value();
  });
  for (const std::string& location : written_by(next, home)) {
    if (location.empty() || (protocol::is_in_place(location) && !may_meet)) continue;
    if (std::ranges::count(written_by(other, home), location) == 0) continue;
    return bad_input(fmt::format("run {} is live, and writes to {}", other.id, location),
                     "wait for it or cancel it, or put ${MUSTER_RUN_ID} in the location");
  }
  return {};
}

Result<targets::Lease> lease_to_reuse(const Submission& kept, const RunState& state,
                                      const spec::Job& job) {
  const bool is_keeping = state.kept_until && time_of(state) < *state.kept_until;
  if (!state.is_final) {
    return fail(is_keeping ? Remedy::retry : Remedy::fix_input,
                fmt::format("run {} has not ended", kept.id), "wait for it first");
  }
  if (state.phase != Phase::working || !is_keeping) {
    return bad_input(fmt::format("run {} holds no machines", kept.id),
                     "`keep` or `--debug` holds them after a run");
  }
  targets::Lease lease = *state.lease;
  const auto mismatch = [&](const std::string& what) {
    return bad_input(fmt::format("the machines of run {} {}", kept.id, what),
                     "leave out `--on`, or ask for the same as that run");
  };
  const std::optional<int> choice = choice_for(lease.place, job);
  if (!choice) return mismatch("are on " + to_string(lease.place));
  if (job.nodes != std::ssize(lease.machines)) {
    return mismatch("are " + counted(std::ssize(lease.machines), "node"));
  }
  const targets::Machine& machine = lease.machines.front();
  const auto suits = [&](const spec::GpuNeed& need) {
    return need.count == std::ssize(machine.gpus) &&
           (need.model.empty() || std::ranges::count(kept.job.gpus, need) > 0);
  };
  if (job.gpus.empty() ? !machine.gpus.empty() : std::ranges::none_of(job.gpus, suits)) {
    return mismatch(machine.gpus.empty()
                        ? "have no GPUs"
                        : fmt::format("have {} {} each", machine.gpus.size(), machine.gpu_model));
  }
  if (must_cross(job, lease.place)) {
    return bad_input(
        fmt::format("the machines of run {} are in another cloud than the job's files", kept.id),
        fmt::format("cancel that run to give them up, or give only `--where {}`",
                    to_string(lease.place)));
  }
  lease.choice = *choice;
  lease.ports = job.ports;
  return lease;
}

std::optional<double> next_share(const api::Sweep& sweep, std::span<const RunState> runs) {
  if (!sweep.total_budget) return std::nullopt;
  double usd_left = *sweep.total_budget;
  int yet_to_begin = sweep.size;
  for (const RunState& run : runs) {
    if (run.phase == Phase::admitting) continue;
    --yet_to_begin;
    usd_left -= run.phase == Phase::done ? usd_spent_by(run, Instant::max()).value_or(0)
                                         : run.limits.budget.value_or(0);
  }
  return std::max(usd_left, 0.0) / std::max(yet_to_begin, 1);
}

Result<event::Extended> extension_of(const RunState& run, const api::Extend& request) {
  const bool is_kept = run.phase == Phase::working && run.kept_until > time_of(run);
  const bool is_over = run.is_final || run.concluded || run.outcome || run.cancelling;
  if (is_over && (!is_kept || request.time || request.restarts)) {
    return bad_input(fmt::format("run {} has ended", request.id),
                     "`muster resume` goes on from its last checkpoint");
  }
  if (request.keep && run.lease && run.lease->self_governing) {
    return bad_input(
        fmt::format("on {}, `keep` is fixed when the job starts", to_string(run.lease->place)));
  }
  const spec::Limits& now = run.limits;
  const auto lowers = [](std::string_view limit, const std::string& value) {
    return bad_input(fmt::format("the run's {} is {}, and can only be raised", limit, value),
                     "`muster cancel` stops it sooner");
  };
  if (request.budget && request.budget < now.budget) {
    return lowers("budget", fmt::format("${:.2f}", *now.budget));
  }
  if (request.time && request.time < now.time) return lowers("time", format_duration(*now.time));
  if (request.restarts && request.restarts < now.restarts) {
    return lowers("number of restarts", std::to_string(now.restarts));
  }
  if (request.budget && !usd_spent_by(run, time_of(run))) {
    return bad_input("the run's price is not known, so it can have no budget");
  }
  return event::Extended{.limits = {.restarts = request.restarts.value_or(now.restarts),
                                    .budget = request.budget ? request.budget : now.budget,
                                    .time = request.time ? request.time : now.time,
                                    .deadline = now.deadline,
                                    .idle = now.idle},
                         .keep = request.keep};
}

api::Recipe recipe_of(const Submission& submission, const RunState& run, const RunFolder& folder) {
  spec::Job job = located(submission.job, run);
  job.checkpoints = checkpoint_location(located(submission, run), folder);
  job.outputs = spec::folder_for_run(job.outputs, submission.id);
  job.limits = run.limits;
  job.keep = run.keep;
  if (!run.formed_of.empty()) {
    // Another of its alternatives might change the world size.
    const targets::Machine& machine = run.nodes[run.formed_of.front()].machine;
    std::erase_if(job.gpus,
                  [&](const auto& need) { return need.count != std::ssize(machine.gpus); });
  }
  return {.job = std::move(job), .snapshot = submission.snapshot};
}

}  // namespace muster::controller
