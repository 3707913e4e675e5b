#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "protocol/events.h"

namespace muster::metrics {

/// The steps that a job made in some time. Its bytes are stored, so new fields go last.
struct Stride {
  static Stride of(const protocol::Stepped& stepped, Instant at);

  Millis span() const { return to - from; }
  void absorb(const Stride& later);
  std::string pack() const;
  static Result<Stride> unpack(std::string_view bytes);

  Instant from;
  Instant to;
  std::int64_t step = 0;         ///< The last.
  std::int64_t total_steps = 0;  ///< 0 if it is not known.
  std::int32_t attempt = 0;
  float step_seconds = protocol::unknown;
  float loss = protocol::unknown;
  float stalled_seconds = 0;
};
MUSTER_FIELDS(Stride, from, to, step, total_steps, attempt, step_seconds, loss, stalled_seconds)

}  // namespace muster::metrics
