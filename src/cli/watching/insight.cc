#include "cli/watching/insight.h"

#include <algorithm>
#include <map>
#include <mutex>

#include <fmt/core.h>

#include "catalog/gpus.h"
#include "cli/planning/planning.h"
#include "planner/timing.h"

namespace muster::cli {
namespace {

using metrics::Stride;
using protocol::is_known;
using Seconds = std::chrono::duration<double>;

constexpr std::size_t recent_strides = 5;
constexpr double most_seconds_left = 1e10;
/// Even in fp4. More means that the steps are not those of the model.
constexpr double most_mfu = 2;

std::optional<double> recent_step_seconds(const std::vector<Stride>& strides) {
  std::optional<Stride> recent;
  for (const Stride& stride : std::span(strides).last(std::min(strides.size(), recent_strides))) {
    if (recent && recent->attempt == stride.attempt) {
      recent->absorb(stride);
    } else {
      recent = stride;
    }
  }
  return recent && recent->step_seconds > 0 ? std::optional<double>(recent->step_seconds)
                                            : std::nullopt;
}

const catalog::GpuModel* gpu_of(const api::Measures& measures) {
  if (measures.nodes.empty()) return nullptr;
  return catalog::find_gpu(measures.nodes.front().gpu_model).value_or(nullptr);
}

void add_model(const api::Measures& measures, Insight& insight) {
  const api::Run& run = measures.run;
  const spec::Model& model = *measures.model;
  const auto batch = run.arrangement ? run.arrangement->global_batch : model.global_batch;
  if (!batch || *batch <= 0 || model.seq_len <= 0) return;
  insight.tokens_per_step = 1.0 * *batch * model.seq_len;
  if (!insight.total_steps) insight.total_steps = planner::steps_of(model, *batch);

  const catalog::GpuModel* gpu = gpu_of(measures);
  double gpus = 0;
  for (const api::Node& node : run.nodes) gpus += static_cast<double>(node.gpus.size());
  if (!insight.step_seconds || !model.shape || model.lora_rank > 0 || gpu == nullptr || gpus == 0)
    return;
  insight.mfu = *insight.tokens_per_second(*insight.step_seconds) *
                model.shape->flops_per_token(model.seq_len) / (gpu->flops_16 * gpus);
  if (insight.mfu > most_mfu) insight.mfu.reset();
}

/// Machines of the same service and region, with as many GPUs as the job uses.
Result<std::vector<metrics::Alternative>> alternatives_to(const spec::Place& place,
                                                          const catalog::GpuModel& own) {
  const targets::Context context =
      TRY(targets::current_context(TRY(Home::of(current_environment()))));
  const catalog::Catalog catalog = TRY(load_catalog(context));
  std::vector<metrics::Alternative> others;
  for (const catalog::Offer& offer : catalog.offers({.target = place.target, .path = place.path})) {
    const catalog::GpuModel* gpu = offer.machine->gpu;
    if (gpu == nullptr || gpu == &own || !gpu->runs_cuda || (own.has_bf16 && !gpu->has_bf16) ||
        offer.machine->gpus < place.rental->gpus || offer.spot != place.rental->spot ||
        !offer.usd_per_hour) {
      continue;
    }
    others.push_back({.name = fmt::format("{} ({})", offer.machine->name, gpu->name),
                      .memory_bytes = gpu->memory,
                      .flops = gpu->flops_16 / own.flops_16,
                      .bandwidth = gpu->bandwidth / own.bandwidth,
                      .price = *offer.usd_per_hour / place.rental->usd_per_hour});
  }
  return others;
}

/// The catalog takes a while to load, and `top` asks every second.
std::vector<metrics::Alternative> known_alternatives_to(const spec::Place& place,
                                                        const catalog::GpuModel& own) {
  static std::mutex mutex;
  static std::map<std::string, std::vector<metrics::Alternative>> known;
  const std::scoped_lock lock(mutex);
  const auto [entry, is_new] = known.try_emplace(fmt::format(
      "{} {} {}", hardware_key_of(place), place.rental->gpus, place.rental->usd_per_hour));
  if (is_new) entry->second = alternatives_to(place, own).value_or(entry->second);
  return entry->second;
}

std::vector<metrics::Advice> advice_on(const api::Measures& measures) {
  const api::Run& run = measures.run;
  metrics::Evidence evidence{.makes_steps = run.step.has_value(),
                             .saving = {.running_seconds = Seconds(run.running_time).count(),
                                        .checkpoints = measures.checkpoints,
                                        .bytes = run.checkpoint ? run.checkpoint->bytes : 0,
                                        .failures = static_cast<int>(measures.restarts.size()),
                                        .lost_seconds = Seconds(measures.lost).count()}};
  for (const Stride& stride : measures.strides)
    evidence.saving.stalled_seconds += stride.stalled_seconds;
  for (const api::NodeMeasures& node : measures.nodes) {
    if (node.steady) evidence.nodes.push_back({node.rank, *node.steady});
  }
  if (!measures.place || !measures.place->rental) return metrics::advise(evidence);

  const spec::Rental& rental = *measures.place->rental;
  evidence.unrequested_gpus = std::max(rental.gpus_fitted - rental.gpus, 0) * run.node_count;
  const catalog::GpuModel* gpu = gpu_of(measures);
  if (gpu != nullptr && std::ranges::count(metrics::advise(evidence), metrics::Waste::larger_batch,
                                           &metrics::Advice::kind) > 0) {
    evidence.alternatives = known_alternatives_to(*measures.place, *gpu);
  }
  return metrics::advise(evidence);
}

}  // namespace

Insight Insight::of(const api::Measures& measures) {
  const api::Run& run = measures.run;
  Insight insight{.step_seconds = recent_step_seconds(measures.strides),
                  .advice = advice_on(measures)};
  for (const Stride& stride : measures.strides) {
    if (is_known(stride.loss)) insight.loss = stride.loss;
  }
  if (!measures.strides.empty() && measures.strides.back().total_steps >= run.step.value_or(1)) {
    insight.total_steps = measures.strides.back().total_steps;
  }
  if (measures.model) add_model(measures, insight);
  if (api::is_final(run.state) || !run.step || !insight.step_seconds ||
      insight.total_steps < run.step) {
    return insight;
  }
  const double seconds =
      static_cast<double>(*insight.total_steps - *run.step) * *insight.step_seconds;
  insight.time_left = std::chrono::round<Millis>(Seconds(std::min(seconds, most_seconds_left)));
  if (run.usd && run.usd_per_hour) {
    insight.projected_usd = *run.usd + *run.usd_per_hour * Hours(*insight.time_left).count();
  }
  return insight;
}

std::optional<double> Insight::tokens_per_second(double seconds) const {
  return tokens_per_step && seconds > 0 ? std::optional(*tokens_per_step / seconds) : std::nullopt;
}

}  // namespace muster::cli
