#pragma once

#include <cmath>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include <boost/describe/members.hpp>
#include <boost/mp11/algorithm.hpp>

#include "base/error.h"
#include "base/time.h"

/// What a node's hardware did for a while. The figures are stored in this order, so new ones go
/// last; users see their names as JSON keys.
namespace muster::protocol {

/// Stands for a figure that the machine does not report.
inline constexpr float unknown = std::numeric_limits<float>::quiet_NaN();
inline bool is_known(double figure) { return !std::isnan(figure); }

struct GpuSample {
  float index = unknown;
  float use_percent = unknown;             ///< Of the time, some kernel ran.
  float memory_traffic_percent = unknown;  ///< Of the time, memory was read or written.
  float memory_bytes = unknown;            ///< The most that was seen.
  float memory_total_bytes = unknown;
  float watts = unknown;
  float watt_limit = unknown;
  float celsius = unknown;
  float megahertz = unknown;
  float power_capped_percent = unknown;  ///< Of the time. That is usual under full load.
  float throttled_percent = unknown;     ///< Of the time, heat or the power supply slowed it.
  float errors = unknown;                ///< Uncorrected, of memory, since the driver was loaded.
};
MUSTER_FIELDS(GpuSample, index, use_percent, memory_traffic_percent, memory_bytes,
              memory_total_bytes, watts, watt_limit, celsius, megahertz, power_capped_percent,
              throttled_percent, errors)

/// Of the whole host, whoever else uses it.
struct HostSample {
  float cpu_percent = unknown;
  float memory_bytes = unknown;
  float memory_total_bytes = unknown;
  float disk_free_bytes = unknown;
  float disk_read_bytes_per_second = unknown;
  float disk_write_bytes_per_second = unknown;
  float network_in_bytes_per_second = unknown;
  float network_out_bytes_per_second = unknown;
};
MUSTER_FIELDS(HostSample, cpu_percent, memory_bytes, memory_total_bytes, disk_free_bytes,
              disk_read_bytes_per_second, disk_write_bytes_per_second, network_in_bytes_per_second,
              network_out_bytes_per_second)

/// Calls `visit(name, pointer to member)` for each figure of a `GpuSample` or a `HostSample`.
template <class Figures, class Visit>
void for_each_figure(Visit visit) {
  using Members = boost::describe::describe_members<Figures, boost::describe::mod_public>;
  boost::mp11::mp_for_each<Members>([&](auto member) { visit(member.name, member.pointer); });
}

/// The mean of two figures, in which `other` has the weight `share`, or the one that is known.
float blend(float own, float other, float share);

struct Sample {
  Instant from;  ///< By the node's clock.
  Instant to;
  HostSample host;
  std::vector<GpuSample> gpus;

  Millis span() const { return to - from; }
  /// Makes this stand for `later` too.
  void absorb(const Sample& later);

  ///     i64 from | i64 to | u16 host's figures | u16 each GPU's figures | f32 figures
  std::string pack() const;
  static Result<Sample> unpack(std::string_view bytes);
};
MUSTER_FIELDS(Sample, from, to, host, gpus)

/// Each sample goes over the link, if there is one. The journal gets a mean now and again, which
/// fills the times when there was none.
struct Sampled {
  static constexpr std::string_view type = "sampled";
  std::string packed;
};
MUSTER_FIELDS(Sampled, packed)

}  // namespace muster::protocol
