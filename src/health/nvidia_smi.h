#pragma once

#include <string>
#include <string_view>

#include "base/process.h"
#include "base/text.h"

namespace muster::health {

/// Every driver knows these.
inline constexpr std::string_view identifying_fields = "index,uuid,name,memory.total";

/// Without persistence mode, the driver takes seconds to wake each GPU.
inline constexpr Millis driver_patience = std::chrono::seconds(45);

/// Asks for `fields`, which are separated by commas. Each GPU gets a line of them, without units.
inline Result<Captured> query_gpus(std::string_view fields, const Environment& env,
                                   Millis patience = driver_patience) {
  const std::string query = "--query-gpu=" + std::string(fields);
  return capture({.argv = {"nvidia-smi", query, "--format=csv,noheader,nounits"}, .env = env},
                 patience);
}

/// The first line of an answer that lists no GPU, whichever stream it came on.
inline std::string complaint_in(const Captured& answer) {
  const std::string said = answer.out + answer.err;
  return std::string(split(trim(said), '\n').front());
}

}  // namespace muster::health
