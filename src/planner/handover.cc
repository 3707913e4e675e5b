#include "planner/handover.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "base/lists.h"
#include "base/text.h"
#include "catalog/rental.h"
#include "performance/compute.h"
#include "planner/costing.h"
#include "planner/sizing.h"

namespace muster::planner {
namespace {

using namespace std::chrono_literals;

/// Of a GPU's memory: further than predictions are wrong.
constexpr double clearly_too_full = 1.15;
/// Of the clouds' offers that a run may fail over to, on spot and again on demand.
constexpr int most_rentals = 48;
/// Loading and compiling, before a job's first step.
constexpr Millis warm_up = 2min;

void add_variables(const Sizing& sizing, spec::Job& job) {
  const auto& [layout, global_batch, precision] = *job.arrangement;
  const int dp = sizing.nodes * sizing.ranks_per_node / (layout.tp * layout.pp * layout.cp);
  const auto set = [&](std::string_view name, auto value) {
    job.env[fmt::format("MUSTER_{}", name)] = fmt::format("{}", value);
  };
  set("TP", layout.tp);
  set("PP", layout.pp);
  set("CP", layout.cp);
  set("DP", dp);
  set("VIRTUAL_STAGES", layout.virtual_stages);
  set("SEQUENCE_PARALLEL", layout.sequence_parallel ? 1 : 0);
  set("ZERO_STAGE", layout.zero_stage);
  set("OFFLOAD", layout.offload ? 1 : 0);
  set("ACTIVATION_CHECKPOINTING", name_of(layout.recompute));
  set("PRECISION", name_of(precision));
  set("SEQ_LEN", job.model->seq_len);
  set("MICRO_BATCH", layout.micro_batch);
  set("GRAD_ACCUM", global_batch / dp / layout.micro_batch);
  set("GLOBAL_BATCH", global_batch);
  if (const auto steps = steps_of(*job.model, global_batch)) set("TRAIN_STEPS", *steps);
}

/// Whether a run that began as `chosen` could go on at `offer`.
bool can_move(const Candidate& chosen, const catalog::Offer& offer, const Request& request) {
  const Sizing& sizing = chosen.sizing;
  const catalog::GpuModel* gpu = offer.machine->gpu;
  if (!sizing.fit || sizing.gpus_per_node == 0 || &offer == chosen.offer) return true;
  if (gpu == nullptr) {
    const auto memory = static_cast<double>(offer.machine->gpu_memory);
    return memory == 0 || memory > sizing.fit->memory.total();
  }
  const spec::Arrangement& arrangement = sizing.fit->arrangement;
  if (performance::peak_flops(*gpu, arrangement.precision) == 0) return false;
  const Fit there = predict(*request.job.model, arrangement,
                            cluster_of(*offer.machine, *gpu, sizing.ranks_per_node, sizing.nodes),
                            request.constants);
  return there.fits && host_fullness(there.memory, *offer.machine) <= 1;
}

std::string hint_for_misfit(const spec::Model& model) {
  std::string hint = "`muster plan` shows what would fit; `--force` runs it all the same";
  if (!model.framework_is_guessed) return hint;
  return fmt::format("that is with {}, as `model.framework` is not set; {}", model.framework, hint);
}

spec::Place place_of(const catalog::Offer& offer, int gpus) {
  spec::Place place{.target = std::string(offer.target),
                    .path = {std::string(offer.region)},
                    .rental = rental_of(offer, gpus)};
  if (!offer.zone.empty()) place.path.emplace_back(offer.zone);
  return place;
}

/// The user's own places as they are named, and the clouds' offers one by one, best first.
std::vector<spec::Place> places_in_order(const Plan& plan, const Candidate& chosen,
                                         const Request& request) {
  std::vector<spec::Place> places;
  const auto add_own = [&](std::size_t choice) {
    const std::vector<catalog::Offer>& offers = request.offers[choice];
    const auto will_do = [&](const catalog::Offer& offer) {
      return offer.cloud == nullptr && can_move(chosen, offer, request);
    };
    if (offers.empty() || std::ranges::any_of(offers, will_do)) {
      add_once(places, request.job.where[choice]);
    }
  };
  std::map<bool, int> rentals;
  const auto add = [&](const Candidate& each) {
    const catalog::Offer& offer = *each.offer;
    if (offer.cloud == nullptr) return add_own(each.choice);
    const int gpus = each.sizing.gpus_per_node;
    const bool has_other_layout = chosen.sizing.fit && gpus != chosen.sizing.gpus_per_node;
    if (!offer.usd_per_hour || has_other_layout || rentals[offer.spot] == most_rentals ||
        !can_move(chosen, offer, request)) {
      return;
    }
    places.push_back(place_of(offer, gpus));
    ++rentals[offer.spot];
  };
  if (plan.candidates.empty()) add(chosen);
  for (const Candidate& each : plan.candidates) add(each);
  for (std::size_t choice = 0; choice < request.offers.size(); ++choice) add_own(choice);
  return places;
}

void follow(const Plan& plan, const Candidate& chosen, const Request& request, spec::Job& job) {
  job.where = places_in_order(plan, chosen, request);

  const Sizing& sizing = chosen.sizing;
  std::vector<spec::GpuNeed> needs;
  const auto add_need = [&](const catalog::Offer& offer) {
    const catalog::GpuModel* gpu = offer.machine->gpu;
    const bool is_named = gpu != nullptr && sizing.gpus_per_node > 0 && sizing.fit;
    const auto is_asked_for = [&](const spec::GpuNeed& need) {
      return need.count > 0 && gpu->is(need.model);
    };
    if (is_named && !job.picks_gpus && std::ranges::none_of(request.job.gpus, is_asked_for)) return;
    if (is_named || &offer == chosen.offer) {
      add_once(needs, {is_named ? gpu->name : "", sizing.gpus_per_node});
    }
  };
  add_need(*chosen.offer);
  for (const std::vector<catalog::Offer>& offers : request.offers) {
    for (const catalog::Offer& offer : offers) {
      if (offer.cloud == nullptr && can_move(chosen, offer, request)) add_need(offer);
    }
  }

  job.nodes = sizing.nodes;
  if (job.picks_gpus || sizing.is_predicted) job.gpus = needs;
  if (!sizing.fit) return;
  job.arrangement = sizing.fit->arrangement;
  add_variables(sizing, job);
}

}  // namespace

Result<Handover> hand_over(const Plan& plan, const Request& request, bool force) {
  Handover handover{.job = request.job, .warnings = plan.warnings};
  if (!plan.candidates.empty()) {
    handover.chosen = plan.candidates.front();
  } else if (!plan.rejected.empty() && plan.rejected.front().obstacle > Obstacle::hardware) {
    const Rejection& miss = plan.rejected.front();
    const std::string what =
        fmt::format("on {}, {}{}", miss.offer->place(),
                    miss.obstacle == Obstacle::memory ? "the job " : "", miss.reason);
    const bool is_hopeless =
        miss.obstacle == Obstacle::layout ||
        (miss.obstacle == Obstacle::memory && miss.nearest->sizing.fullness > clearly_too_full);
    if (is_hopeless && !force) {
      return bad_input(what, hint_for_misfit(*request.job.model));
    }
    handover.warnings.push_back({.what = what});
    handover.chosen = miss.nearest;
  }
  if (handover.chosen) follow(plan, *handover.chosen, request, handover.job);
  handover.job.most_nodes.reset();
  handover.job.picks_gpus = false;
  return handover;
}

spec::Pacing pacing_of(const Plan& plan, const spec::Job& job,
                       const std::optional<Candidate>& chosen) {
  const Millis deadline = *job.limits.deadline;
  // With no better word on the work, the time limit bounds it, or else it may take all the time.
  spec::Pacing pacing{.work = job.limits.time.value_or(deadline),
                      .changeover = std::min(warm_up, deadline / 20)};
  if (job.model) {
    const auto batch = job.arrangement ? job.arrangement->global_batch : job.model->global_batch;
    if (batch) pacing.steps = steps_of(*job.model, *batch);
  }
  if (!chosen) return pacing;
  pacing.changeover += std::chrono::round<Millis>(Hours(chosen->changeover_hours));
  const Sizing& sizing = chosen->sizing;
  if (!sizing.work_hours || sizing.is_doubtful) return pacing;
  pacing.work = std::chrono::round<Millis>(
      Hours(std::min(*sizing.work_hours * spread_of(sizing.basis).second, 1e6)));
  for (const Candidate& each : plan.candidates) {
    const bool is_alike =
        each.sizing.nodes == sizing.nodes && each.sizing.gpus_per_node == sizing.gpus_per_node;
    if (!is_alike || !each.sizing.work_hours) continue;
    const catalog::Offer& offer = *each.offer;
    const bool is_rented = offer.cloud != nullptr && offer.usd_per_hour;
    pacing.speeds.try_emplace(
        is_rented ? hardware_key_of(place_of(offer, 0)) : to_lower(offer.place()),
        *sizing.work_hours / *each.sizing.work_hours);
  }
  return pacing;
}

}  // namespace muster::planner
