#pragma once

#include <deque>
#include <optional>

#include "protocol/events.h"

namespace muster::agent {

/// Sums up an attempt's steps and losses, from one `Stepped` to the next.
class Pedometer {
 public:
  void hear_step(std::int64_t step, std::optional<std::int64_t> total, Millis now);
  void hear_loss(double loss);

  /// Tells of the last step, and starts a new sum.
  protocol::Stepped take(int attempt);

 private:
  struct Sum {
    Millis span{};
    std::int64_t steps = 0;
    Millis stalled{};
    double loss = 0;
    int losses = 0;
  };

  void time(std::int64_t steps, Millis took);

  std::int64_t step_ = 0;
  std::optional<std::int64_t> total_;
  std::optional<Millis> stepped_at_;
  std::deque<double> recent_seconds_;  ///< Of a step.
  Sum sum_;
};

}  // namespace muster::agent
