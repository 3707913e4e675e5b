#include "metrics/advice.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"

namespace muster::metrics {
namespace {

using protocol::GpuSample;
using protocol::is_known;

constexpr double full_use = 95;  // Percent, as are the next three.
constexpr double busy_use = 85;
constexpr double starved_use = 70;
constexpr double busy_cpu = 85;
constexpr double full_power = 0.85;  // Of the limit, as is the next.
constexpr double low_power = 0.6;
constexpr double roomy_memory = 0.4;
/// What is worth a word, of a run's cost.
constexpr double least_share = 0.05;

struct Gpu : GpuSample {
  int node = 0;

  std::string name() const { return fmt::format("GPU {} of node {}", index, node); }
  /// A framework that only opens a GPU takes some hundred MiB of it.
  bool is_untouched() const {
    return use_percent < 0.5 && !(memory_bytes > static_cast<float>(gib));
  }
};

std::string size(double bytes) { return format_size(std::llround(bytes)); }
std::string duration(double seconds) {
  return format_duration(Millis(std::llround(seconds * 1e3)));
}

/// Unknown if no item has the figure.
template <class Items, class Figure>
double median(const Items& items, Figure figure) {
  std::vector<double> known;
  for (const auto& item : items) {
    if (const double value = std::invoke(figure, item); is_known(value)) known.push_back(value);
  }
  std::ranges::sort(known);
  return known.empty() ? protocol::unknown : known[known.size() / 2];
}

double power_share(const Gpu& gpu) { return gpu.watts / gpu.watt_limit; }

/// Steps may also stall for evaluation, so no more is put down to saving than a slow disk takes.
double seconds_to_save(const Saving& saving) {
  if (saving.checkpoints == 0) return 0;
  return std::min(saving.stalled_seconds / saving.checkpoints,
                  5 + static_cast<double>(saving.bytes) / (50 * mib));
}

double share_spent_saving(const Saving& saving) {
  return seconds_to_save(saving) * saving.checkpoints / std::max(saving.running_seconds, 1.0);
}

std::optional<Advice> untouched(std::span<const Gpu> idle, std::size_t working, int unrequested) {
  const std::int64_t wasted = std::ssize(idle) + unrequested;
  if (wasted == 0) return std::nullopt;
  const auto all = static_cast<double>(wasted + working);
  Advice advice{
      .kind = Waste::untouched_gpus,
      .finding = fmt::format("the job never touches {} of its {}", wasted,
                             counted(std::llround(all), "GPU")),
      .evidence = fmt::format("the machines have {} more than `gpus` asks for", unrequested),
      .remedy = "ask for all of them, or choose a smaller `instance_type`",
      .share = static_cast<double>(wasted) / all};
  if (idle.empty()) return advice;
  advice.evidence =
      fmt::format("{}{} ran no kernels and held under 1 GiB", idle.front().name(),
                  idle.size() > 1 ? fmt::format(" and {} more", idle.size() - 1) : "");
  advice.remedy = working == 0
                      ? "check that the framework finds CUDA, and that the model is moved to it"
                      : "start a process for each, as `launcher: torch` does, or ask for fewer";
  return advice;
}

/// Ranks that wait for one spin in a collective, and look fully used. So the one at fault is that
/// whose clock is low, or that is used less.
std::optional<Advice> straggler(std::span<const Gpu> gpus) {
  const double usual_use = median(gpus, &Gpu::use_percent);
  const double usual_clock = median(gpus, &Gpu::megahertz);
  std::optional<Advice> worst;
  const auto consider = [&](const Gpu& gpu, double share, std::string evidence,
                            const char* remedy) {
    if (worst && worst->share >= share) return;
    worst = {Waste::straggler, "the other ranks wait for " + gpu.name(), std::move(evidence),
             remedy, share};
  };
  for (const Gpu& gpu : gpus) {
    if (gpu.throttled_percent >= 50 && gpu.megahertz < 0.9 * usual_clock) {
      consider(gpu, 1 - gpu.megahertz / usual_clock,
               fmt::format("it is throttled {:.0f}% of the time, to {:.0f} MHz against {:.0f}",
                           gpu.throttled_percent, gpu.megahertz, usual_clock),
               "have its cooling and power looked at, or `resume` on other machines");
    } else if (usual_use >= busy_use && gpu.use_percent < usual_use - 25) {
      consider(gpu, 1 - gpu.use_percent / usual_use,
               fmt::format("it is in use {:.0f}% of the time, and the others {:.0f}%",
                           gpu.use_percent, usual_use),
               "look at that rank's data, and at work that only it does; `profile` shows which");
    }
  }
  return worst;
}

std::optional<Advice> starved(std::span<const Gpu> gpus, const Evidence& evidence) {
  const double use = median(gpus, &Gpu::use_percent);
  const double between_saves = use / std::max(1 - share_spent_saving(evidence.saving), 0.01);
  if (!evidence.makes_steps || !(between_saves < starved_use)) return std::nullopt;
  const double cpu =
      median(evidence.nodes, [](const SteadyNode& node) { return node.mean.host.cpu_percent; });
  return Advice{
      .kind = Waste::starved_input,
      .finding = "the GPUs wait for the host, most likely for their input",
      .evidence = fmt::format("while the job makes steps they are in use {:.0f}% of the time{}",
                              use, is_known(cpu) ? fmt::format(", and the CPUs {:.0f}%", cpu) : ""),
      .remedy = cpu >= busy_cpu ? "prepare the data beforehand, or ask for more `cpus`"
                                : "give the loader more workers and prefetching, and copy the data "
                                  "to the nodes with `mode: copy`",
      .share = 1 - between_saves / full_use};
}

/// Small kernels keep a GPU in use, but draw little power.
std::optional<Advice> room(std::span<const Gpu> gpus, const Evidence& evidence) {
  const Gpu& fullest = *std::ranges::max_element(gpus, {}, &Gpu::memory_bytes);
  const double power = median(gpus, power_share);
  if (!evidence.makes_steps || !(power < low_power) ||
      !(fullest.memory_bytes < roomy_memory * fullest.memory_total_bytes)) {
    return std::nullopt;
  }
  const double load = power / full_power;
  Advice advice{.kind = Waste::larger_batch,
                .finding = "there is room for a larger batch",
                .evidence = fmt::format(
                    "the fullest GPU held {} of {}, and they draw {:.0f}% of their power",
                    size(fullest.memory_bytes), size(fullest.memory_total_bytes), 100 * power),
                .remedy = "double the micro-batch, and halve the gradient accumulation",
                .share = 1 - load};
  const double traffic = median(gpus, &Gpu::memory_traffic_percent) / 100;
  const Alternative* best = nullptr;
  for (const Alternative& other : evidence.alternatives) {
    const bool will_do = other.memory_bytes > 1.15 * fullest.memory_bytes && other.flops >= load &&
                         other.bandwidth >= traffic && other.price < 0.8;
    if (will_do && (best == nullptr || other.price < best->price)) best = &other;
  }
  if (best == nullptr) return advice;
  advice.kind = Waste::cheaper_gpu;
  advice.finding = "a cheaper GPU would do";
  advice.remedy = fmt::format("try {}, or else {}", best->name, advice.remedy);
  advice.share = 1 - best->price;
  return advice;
}

/// By Young's rule, the best interval is the root of twice the time to save and the time between
/// failures.
std::optional<Advice> checkpoints(const Saving& saving) {
  constexpr double day = 24 * 3600;
  const double between_failures = saving.failures > 0 ? saving.running_seconds / saving.failures
                                                      : std::max(saving.running_seconds, day);
  const double to_save = std::max(seconds_to_save(saving), 1.0);
  const double best = std::sqrt(2 * to_save * between_failures);
  const double least_waste = best / between_failures;
  const double interval = saving.running_seconds / std::max(saving.checkpoints, 1);
  const double waste =
      share_spent_saving(saving) + saving.lost_seconds / std::max(saving.running_seconds, 1.0);
  if (!(waste - least_waste > least_share)) return std::nullopt;

  Advice advice{.remedy = "save about every " + duration(best), .share = waste - least_waste};
  if (saving.checkpoints >= 3 && interval < best / 2) {
    advice.kind = Waste::frequent_checkpoints;
    advice.finding = "checkpoints are too frequent";
    advice.evidence =
        fmt::format("steps stall for {} at each, every {}, and there {} {} in {}",
                    duration(seconds_to_save(saving)), duration(interval),
                    saving.failures == 1 ? "was" : "were", counted(saving.failures, "failure"),
                    duration(saving.running_seconds));
    return advice;
  }
  if (saving.failures < 2 || interval < 2 * best) return std::nullopt;
  advice.kind = Waste::rare_checkpoints;
  advice.finding = "checkpoints are too rare";
  advice.evidence = fmt::format("{} undid {} of {}, with {}", counted(saving.failures, "failure"),
                                duration(saving.lost_seconds), duration(saving.running_seconds),
                                counted(saving.checkpoints, "checkpoint"));
  return advice;
}

}  // namespace

std::vector<Advice> advise(const Evidence& evidence) {
  std::vector<Gpu> working;
  std::vector<Gpu> idle;
  for (const SteadyNode& node : evidence.nodes) {
    for (const GpuSample& sample : node.mean.gpus) {
      const Gpu gpu{sample, node.rank};
      (gpu.is_untouched() ? idle : working).push_back(gpu);
    }
  }
  std::vector<Advice> all;
  const auto add = [&](std::optional<Advice> advice) {
    if (advice) all.push_back(std::move(*advice));
    return advice.has_value();
  };
  if (!evidence.nodes.empty()) add(untouched(idle, working.size(), evidence.unrequested_gpus));
  // Each of these would also explain the signs of the next.
  if (!working.empty() && !add(straggler(working)) && !add(starved(working, evidence))) {
    add(room(working, evidence));
  }
  add(checkpoints(evidence.saving));
  std::ranges::stable_sort(all, std::greater(), &Advice::share);
  return all;
}

}  // namespace muster::metrics
