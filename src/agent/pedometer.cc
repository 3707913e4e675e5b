#include "agent/pedometer.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace muster::agent {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr std::size_t steps_remembered = 9;
constexpr Millis shortest_stall{200};

}  // namespace

void Pedometer::hear_step(std::int64_t step, std::optional<std::int64_t> total, Millis now) {
  if (stepped_at_ && step > step_) time(step - step_, now - *stepped_at_);
  step_ = step;
  total_ = total;
  stepped_at_ = now;
}

void Pedometer::time(std::int64_t steps, Millis took) {
  sum_.steps += steps;
  sum_.span += took;
  const auto count = static_cast<double>(steps);
  recent_seconds_.push_back(Seconds(took).count() / count);
  if (recent_seconds_.size() > steps_remembered) recent_seconds_.pop_front();

  std::vector<double> sorted(recent_seconds_.begin(), recent_seconds_.end());
  std::ranges::sort(sorted);
  const auto usual = std::chrono::round<Millis>(Seconds(sorted[sorted.size() / 2] * count));
  if (took - usual > std::max(usual, shortest_stall)) sum_.stalled += took - usual;
}

void Pedometer::hear_loss(double loss) {
  sum_.loss += std::isfinite(loss) ? loss : HUGE_VAL;
  ++sum_.losses;
}

protocol::Stepped Pedometer::take(int attempt) {
  const Sum sum = std::exchange(sum_, {});
  protocol::Stepped stepped{.attempt = attempt,
                            .step = step_,
                            .total_steps = total_,
                            .span = sum.span,
                            .stalled = sum.stalled};
  if (sum.steps > 0) {
    stepped.step_seconds = Seconds(sum.span).count() / static_cast<double>(sum.steps);
  }
  if (sum.losses > 0) stepped.loss = sum.loss / sum.losses;
  return stepped;
}

}  // namespace muster::agent
