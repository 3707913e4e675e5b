#include "controller/measures.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "metrics/series.h"
#include "metrics/summary.h"

namespace muster::controller {
namespace {

using namespace std::chrono_literals;
using protocol::Sample;

constexpr Millis shortest_training = 30s;
/// A job that prints no steps is taken to have started up by then.
constexpr Millis longest_start = 10min;

struct Window {
  Instant from;
  Instant to;
};

std::optional<Window> steady_window(const RunState& run, Instant now) {
  for (const AttemptRecord& attempt : std::views::reverse(run.attempts)) {
    const Millis first = run.step ? attempt.first_step.value_or(attempt.last_step) : longest_start;
    const Millis last =
        run.step ? attempt.last_step : attempt.took.value_or(now - attempt.started_at);
    if (last - first >= shortest_training) {
      return Window{attempt.started_at + first, attempt.started_at + last};
    }
  }
  return std::nullopt;
}

/// The job may have checkpoints that Muster does not see, so the step that it goes on from counts
/// too.
Millis undone(const AttemptRecord& failed, const AttemptRecord& next) {
  const Millis worked = failed.last_step - failed.first_step.value_or(failed.last_step);
  const Millis unsaved = std::clamp(failed.last_step - failed.lasting, 0ms, std::max(worked, 0ms));
  const std::int64_t made = failed.last_step_number - failed.first_step_number;
  if (!next.first_step || made <= 0) return unsaved;
  const std::int64_t again =
      std::clamp<std::int64_t>(failed.last_step_number - next.first_step_number, 0, made);
  return std::min(unsaved, std::chrono::round<Millis>(
                               worked * (static_cast<double>(again) / static_cast<double>(made))));
}

void add_nodes(const RunState& run, const RunFolder& folder, const api::Measure& request,
               api::Measures& measures) {
  const Instant now = run.ended_at.value_or(wall_time());
  const Instant start = run.attempts.empty() ? now : run.attempts.front().started_at;
  metrics::History history(std::max(start, request.since.value_or(start)), now);
  const std::optional<Window> window = steady_window(run, now);

  std::map<int, api::NodeMeasures> by_rank;
  for (const NodeState& node : run.nodes) {
    if (!node.started) continue;
    const metrics::Series<Sample> series(folder.samples(node.machine.serial));
    api::NodeMeasures& own = by_rank[node.rank];
    own = {node.rank, node.machine.name, node.machine.gpu_model, series.newest(), own.steady};
    if (request.latest_only) continue;
    const std::vector<Sample> samples = series.all();
    history.add(samples);
    if (auto mean =
            window ? metrics::mean_between(samples, window->from, window->to) : std::nullopt) {
      own.steady = std::move(mean);
    }
  }
  for (auto& [rank, node] : by_rank) measures.nodes.push_back(std::move(node));
  measures.history = history.points();
}

}  // namespace

api::Measures measures_of(const Submission& submission, const RunState& run,
                          const RunFolder& folder, const api::Measure& request) {
  api::Measures measures{.model = submission.job.model, .checkpoints = run.checkpoints};
  if (!run.nodes.empty()) measures.place = run.nodes.back().place;
  add_nodes(run, folder, request, measures);

  const metrics::Series<metrics::Stride> strides(folder.strides());
  if (!request.latest_only) {
    measures.strides = strides.all();
  } else if (const auto newest = strides.newest()) {
    measures.strides = {*newest};
  }
  for (std::size_t i = 1; i < run.attempts.size(); ++i) {
    measures.restarts.push_back(run.attempts[i].started_at);
    measures.lost += undone(run.attempts[i - 1], run.attempts[i]);
  }
  return measures;
}

}  // namespace muster::controller
