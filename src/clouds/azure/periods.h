#pragma once

#include <optional>
#include <string>

#include "base/text.h"
#include "base/units.h"

/// Spans of time, as ISO 8601 writes them.
namespace muster::clouds::azure {

/// In whole seconds: "PT600S".
inline std::string period_text(Millis span) {
  return "PT" + std::to_string(span / std::chrono::seconds(1)) + "S";
}

/// Azure writes "PT90M" back as "PT1H30M", and may use days too.
inline std::optional<Millis> parse_period(std::string_view text) {
  std::string plain = to_lower(text);
  std::erase_if(plain, [](char c) { return c == 'p' || c == 't'; });
  const Result<Millis> span = parse_duration(plain);
  return span ? std::optional(*span) : std::nullopt;
}

}  // namespace muster::clouds::azure
