#pragma once

#include <cstdint>

#include "base/files.h"
#include "protocol/sample.h"

namespace muster::health {

/// What the kernel has counted for the whole host since it started.
struct HostCounters {
  /// Free space is that of `folder`. /proc and /sys are looked for below `root`.
  static HostCounters read(const fs::path& folder, const fs::path& root = "/");

  protocol::HostSample since(const HostCounters& before, Millis span) const;

  protocol::HostSample levels;  ///< Memory and free space, which are not counts.
  std::int64_t ticks = 0;
  std::int64_t idle_ticks = 0;
  std::int64_t read_bytes = 0;
  std::int64_t written_bytes = 0;
  std::int64_t received_bytes = 0;
  std::int64_t sent_bytes = 0;
};

}  // namespace muster::health
