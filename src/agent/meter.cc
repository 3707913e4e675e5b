#include "agent/meter.h"

#include <utility>

namespace muster::agent {
namespace {

using namespace std::chrono_literals;

/// A mean for the journal covers this part of the attempt so far. A month then takes 900 of them.
constexpr int journal_resolution = 100;

}  // namespace

Meter::Meter(EventLoop& loop, const std::vector<int>& gpus, fs::path folder, Recorder& recorder,
             OnSample on_sample)
    : loop_(loop),
      folder_(std::move(folder)),
      recorder_(recorder),
      on_sample_(std::move(on_sample)) {
  if (!gpus.empty()) gpus_ = std::make_shared<health::GpuReader>(gpus, current_environment());
  rest();
}

void Meter::rest() {
  resting_ = loop_.after(uptime() < started_at_ + 30s ? 2s : 5s, [this] { look(); });
}

void Meter::look() {
  rest();
  // One `nvidia-smi` that is stuck in the driver is enough.
  if (!gpus_ || reading_) return finish({});
  reading_ = loop_.in_background([reader = gpus_] { return reader->read(); },
                                 [this](std::vector<protocol::GpuSample> gpus) {
                                   reading_.reset();
                                   finish(std::move(gpus));
                                 });
}

void Meter::finish(std::vector<protocol::GpuSample> gpus) {
  const Millis now = uptime();
  const Millis span = now - std::exchange(looked_at_, now);
  const health::HostCounters before = std::exchange(counters_, health::HostCounters::read(folder_));
  const Instant to = wall_time();
  const protocol::Sample sample{
      .from = to - span, .to = to, .host = counters_.since(before, span), .gpus = std::move(gpus)};

  if (unjournaled_) {
    unjournaled_->absorb(sample);
  } else {
    unjournaled_ = sample;
  }
  const bool is_due = unjournaled_->span() >= (now - started_at_) / journal_resolution;
  if (!is_due || unjournaled_->from != sample.from) recorder_.pass_on({sample.pack()});
  if (is_due) recorder_.event(protocol::Sampled{std::exchange(unjournaled_, std::nullopt)->pack()});
  on_sample_(sample);
}

}  // namespace muster::agent
