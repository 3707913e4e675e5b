#pragma once

#include <optional>
#include <vector>

#include "api/measures.h"
#include "metrics/advice.h"

namespace muster::cli {

/// What follows from a run's measures. Each figure is absent if it cannot be told.
struct Insight {
  static Insight of(const api::Measures& measures);

  /// If a step takes so many seconds.
  std::optional<double> tokens_per_second(double seconds) const;

  std::optional<std::int64_t> total_steps;
  std::optional<double> loss;          ///< The latest; infinite if it was not finite.
  std::optional<double> step_seconds;  ///< Lately.
  std::optional<double> tokens_per_step;
  std::optional<double> mfu;
  std::optional<Millis> time_left;
  std::optional<double> projected_usd;
  std::vector<metrics::Advice> advice;
};

}  // namespace muster::cli
