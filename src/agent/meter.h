#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "agent/recorder.h"
#include "base/event_loop.h"
#include "health/gpus.h"
#include "health/host_counters.h"

namespace muster::agent {

/// Samples the node's hardware for as long as an attempt lasts.
class Meter {
 public:
  using OnSample = std::function<void(const protocol::Sample&)>;

  Meter(EventLoop& loop, const std::vector<int>& gpus, fs::path folder, Recorder& recorder,
        OnSample on_sample);

 private:
  void look();
  void finish(std::vector<protocol::GpuSample> gpus);
  void rest();

  EventLoop& loop_;
  fs::path folder_;
  Recorder& recorder_;
  OnSample on_sample_;
  std::shared_ptr<health::GpuReader> gpus_;  ///< Null if there are none.
  Millis started_at_ = uptime();
  Millis looked_at_ = started_at_;
  health::HostCounters counters_ = health::HostCounters::read(folder_);
  std::optional<protocol::Sample> unjournaled_;
  Subscription reading_;
  Subscription resting_;
};

}  // namespace muster::agent
