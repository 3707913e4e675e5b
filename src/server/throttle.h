#pragma once

#include <algorithm>
#include <map>
#include <mutex>
#include <string>

#include "base/time.h"

namespace muster::server {

/// Lets each caller make so many requests a minute, and a minute's worth at once. Any thread may
/// call it.
class Throttle {
 public:
  explicit Throttle(int per_minute) : cost_(std::chrono::nanoseconds(burst) / per_minute) {}

  bool admits(const std::string& caller, Millis now) {
    const std::scoped_lock lock(mutex_);
    if (now > tidied_at_ + burst) {
      std::erase_if(paid_until_, [&](const auto& entry) { return entry.second < now; });
      tidied_at_ = now;
    }
    std::chrono::nanoseconds& paid_until = paid_until_[caller];
    const auto next = std::max<std::chrono::nanoseconds>(paid_until, now) + cost_;
    if (next > now + burst) return false;
    paid_until = next;
    return true;
  }

 private:
  static constexpr Millis burst = std::chrono::minutes(1);

  std::chrono::nanoseconds cost_;
  std::mutex mutex_;
  std::map<std::string, std::chrono::nanoseconds> paid_until_;
  Millis tidied_at_{};
};

}  // namespace muster::server
