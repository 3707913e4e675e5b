#pragma once

#include <optional>
#include <span>
#include <vector>

#include "protocol/sample.h"

namespace muster::metrics {

/// A mean of `GpuSample`s or `HostSample`s, each figure over those that know it.
template <class Figures>
class Mean {
 public:
  Mean();
  void add(const Figures& figures, float weight = 1);
  Figures value() const;

 private:
  Figures sums_;
  Figures weights_;
};

/// The mean of the samples whose middles lie between the two.
std::optional<protocol::Sample> mean_between(std::span<const protocol::Sample> samples,
                                             Instant from, Instant to);

/// All nodes' samples on one axis of time.
class History {
 public:
  History(Instant from, Instant to);

  void add(std::span<const protocol::Sample> samples);
  /// Each has the mean host and, if there are GPUs, the mean GPU.
  std::vector<protocol::Sample> points() const;

 private:
  struct Bucket {
    Mean<protocol::HostSample> host;
    Mean<protocol::GpuSample> gpu;
    bool has_host = false;
    bool has_gpu = false;
  };

  Instant from_;
  Millis width_;
  std::vector<Bucket> buckets_;
};

}  // namespace muster::metrics
