#pragma once

#include <string>
#include <vector>

#include "base/process.h"
#include "health/vitals.h"
#include "protocol/sample.h"

namespace muster::health {

/// Asks `nvidia-smi`. A driver refuses the whole query for one field that it does not know, so this
/// learns which to leave out.
class GpuReader {
 public:
  GpuReader(std::vector<int> indexes, Environment env, Millis patience = std::chrono::seconds(4))
      : indexes_(std::move(indexes)), env_(std::move(env)), patience_(patience) {}

  /// Those that answer within `patience`, in the order asked for. It blocks for longer only if the
  /// program cannot be killed.
  std::vector<protocol::GpuSample> read();

  /// Every GPU in an answer to the question that `read` would ask now.
  std::vector<protocol::GpuSample> gpus_in(std::string_view answer) const;

 private:
  std::vector<int> indexes_;
  Environment env_;
  Millis patience_;
  std::vector<std::string> refused_;
};

/// One reading, for the judge of hangs.
std::vector<GpuVitals> read_gpus(const std::vector<int>& indexes, const Environment& env);

}  // namespace muster::health
