#include "metrics/summary.h"

#include <algorithm>

namespace muster::metrics {
namespace {

using protocol::for_each_figure;
using protocol::GpuSample;
using protocol::Sample;

constexpr std::int64_t most_buckets = 240;
constexpr Millis narrowest_bucket = std::chrono::seconds(2);

}  // namespace

template <class Figures>
Mean<Figures>::Mean() {
  for_each_figure<Figures>(
      [this](const char* /*name*/, auto figure) { sums_.*figure = weights_.*figure = 0; });
}

template <class Figures>
void Mean<Figures>::add(const Figures& figures, float weight) {
  for_each_figure<Figures>([&](const char* /*name*/, auto figure) {
    if (!protocol::is_known(figures.*figure)) return;
    sums_.*figure += figures.*figure * weight;
    weights_.*figure += weight;
  });
}

template <class Figures>
Figures Mean<Figures>::value() const {
  Figures mean;
  for_each_figure<Figures>([&](const char* /*name*/, auto figure) {
    if (weights_.*figure > 0) mean.*figure = sums_.*figure / weights_.*figure;
  });
  return mean;
}

template class Mean<GpuSample>;
template class Mean<protocol::HostSample>;

std::optional<Sample> mean_between(std::span<const Sample> samples, Instant from, Instant to) {
  std::optional<Sample> mean;
  for (const Sample& sample : samples) {
    const Instant middle = sample.from + sample.span() / 2;
    if (middle < from || middle > to) continue;
    if (mean) {
      mean->absorb(sample);
    } else {
      mean = sample;
    }
  }
  return mean;
}

History::History(Instant from, Instant to)
    : from_(from),
      width_(std::max((to - from) / most_buckets + Millis(1), narrowest_bucket)),
      buckets_(std::max<std::int64_t>((to - from + width_ - Millis(1)) / width_, 0)) {}

void History::add(std::span<const Sample> samples) {
  for (const Sample& sample : samples) {
    if (sample.to <= from_) continue;
    Mean<GpuSample> gpus;
    for (const GpuSample& gpu : sample.gpus) gpus.add(gpu);
    const GpuSample gpu = gpus.value();
    for (std::int64_t i = std::max(sample.from - from_, Millis(0)) / width_;
         i < std::ssize(buckets_) && from_ + i * width_ < sample.to; ++i) {
      const Instant start = from_ + i * width_;
      const Millis overlap = std::min(sample.to, start + width_) - std::max(sample.from, start);
      const auto weight = static_cast<float>(overlap.count());
      buckets_[i].host.add(sample.host, weight);
      buckets_[i].gpu.add(gpu, weight);
      buckets_[i].has_host = true;
      buckets_[i].has_gpu |= !sample.gpus.empty();
    }
  }
}

std::vector<Sample> History::points() const {
  std::vector<Sample> points;
  for (Instant start = from_; const Bucket& bucket : buckets_) {
    Sample point{.from = start, .to = start + width_, .host = bucket.host.value()};
    start = point.to;
    if (bucket.has_gpu) point.gpus = {bucket.gpu.value()};
    if (bucket.has_host) points.push_back(std::move(point));
  }
  return points;
}

}  // namespace muster::metrics
