#pragma once

#include <algorithm>
#include <cmath>
#include <deque>

#include "base/time.h"

namespace muster::resources::hosts {

/// How many replicas a version needs: at once more for a load that has lasted some seconds, but
/// fewer only after a lull, since they are slow to start.
class Demand {
 public:
  static constexpr Millis averaging_time = std::chrono::seconds(5);
  static constexpr Millis lull = std::chrono::minutes(2);

  /// `busy` is how many would be at their target load just now.
  int replicas_for(double busy, Millis now) {
    remember(samples_, {now, busy}, averaging_time);
    double sum = 0;
    for (const Sample& each : samples_) sum += each.value;
    remember(needs_, {now, std::ceil(sum / static_cast<double>(samples_.size()))}, lull);
    return static_cast<int>(std::ranges::max(needs_, {}, &Sample::value).value);
  }

 private:
  struct Sample {
    Millis at;
    double value;
  };

  static void remember(std::deque<Sample>& samples, Sample latest, Millis span) {
    samples.push_back(latest);
    while (samples.front().at + span < latest.at) samples.pop_front();
  }

  std::deque<Sample> samples_;
  std::deque<Sample> needs_;
};

}  // namespace muster::resources::hosts
