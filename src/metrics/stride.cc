#include "metrics/stride.h"

#include <algorithm>

#include "base/frame.h"

namespace muster::metrics {

Stride Stride::of(const protocol::Stepped& stepped, Instant at) {
  return {.from = at - stepped.span,
          .to = at,
          .step = stepped.step,
          .total_steps = stepped.total_steps.value_or(0),
          .attempt = stepped.attempt,
          .step_seconds = static_cast<float>(stepped.step_seconds.value_or(protocol::unknown)),
          .loss = static_cast<float>(stepped.loss.value_or(protocol::unknown)),
          .stalled_seconds = std::chrono::duration<float>(stepped.stalled).count()};
}

void Stride::absorb(const Stride& later) {
  const Millis both = std::max(span() + later.span(), Millis(1));
  const float share = static_cast<float>(later.span().count()) / static_cast<float>(both.count());
  Stride joined = later;
  joined.from = from;
  // Over time, it is rates that average.
  joined.step_seconds = 1 / protocol::blend(1 / step_seconds, 1 / later.step_seconds, share);
  joined.loss = protocol::blend(loss, later.loss, share);
  joined.stalled_seconds += stalled_seconds;
  *this = joined;
}

std::string Stride::pack() const {
  std::string bytes;
  append_integer(bytes, *this);
  return bytes;
}

Result<Stride> Stride::unpack(std::string_view bytes) {
  if (bytes.size() < sizeof(Stride)) return fail("a record of steps is damaged");
  return take_integer<Stride>(bytes);
}

}  // namespace muster::metrics
