#include "health/gpus.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"
#include "base/units.h"
#include "health/nvidia_smi.h"
#include "health/words.h"

namespace muster::health {
namespace {

using protocol::GpuSample;

// NVML's bits for why the clocks are low.
constexpr unsigned power_cap = 0x4;
constexpr unsigned hardware_slowdown = 0x8;
constexpr unsigned thermal_slowdown = 0x20 | 0x40;
constexpr unsigned power_brake = 0x80;

/// Unknown for "[N/A]", as under MIG, and for "[Not Supported]" and the like.
template <float GpuSample::* Figure, std::int64_t Unit = 1>
void read_number(std::string_view text, GpuSample& gpu) {
  const auto number = parse_number<double>(text);
  if (number >= 0 && number < 1e9) gpu.*Figure = static_cast<float>(*number * Unit);
}

void read_reasons(std::string_view text, GpuSample& gpu) {
  if (!take(text, "0x")) return;
  std::uint64_t reasons = 0;
  std::from_chars(text.begin(), text.end(), reasons, 16);
  gpu.power_capped_percent = (reasons & power_cap) != 0 ? 100 : 0;
  gpu.throttled_percent =
      (reasons & (hardware_slowdown | thermal_slowdown | power_brake)) != 0 ? 100 : 0;
}

struct Field {
  std::string_view name;
  void (*read)(std::string_view, GpuSample&);
};

constexpr std::array<Field, 12> fields{{
    {"index", read_number<&GpuSample::index>},
    {"utilization.gpu", read_number<&GpuSample::use_percent>},
    {"utilization.memory", read_number<&GpuSample::memory_traffic_percent>},
    {"power.draw", read_number<&GpuSample::watts>},
    {"power.limit", read_number<&GpuSample::watt_limit>},
    {"memory.used", read_number<&GpuSample::memory_bytes, mib>},
    {"memory.total", read_number<&GpuSample::memory_total_bytes, mib>},
    {"temperature.gpu", read_number<&GpuSample::celsius>},
    {"clocks.sm", read_number<&GpuSample::megahertz>},
    {"ecc.errors.uncorrected.volatile.total", read_number<&GpuSample::errors>},
    {"clocks_event_reasons.active", read_reasons},
    {"clocks_throttle_reasons.active", read_reasons},  // Its name in older drivers.
}};

/// From `Field "NAME" is not a valid field to query.`
std::string refused_in(std::string_view text) {
  if (!contains(text, "is not a valid field")) return "";
  const std::string_view name = after(text, "\"");
  return std::string(name.substr(0, name.find('"')));
}

std::vector<Field> fields_but(const std::vector<std::string>& refused) {
  std::vector<Field> asked;
  std::ranges::copy_if(fields, std::back_inserter(asked), [&](const Field& field) {
    return std::ranges::count(refused, field.name) == 0;
  });
  return asked;
}

std::optional<int> whole(float figure) {
  if (!protocol::is_known(figure)) return std::nullopt;
  return static_cast<int>(std::lround(figure));
}

}  // namespace

std::vector<GpuSample> GpuReader::gpus_in(std::string_view answer) const {
  const std::vector<Field> asked = fields_but(refused_);
  std::vector<GpuSample> gpus;
  for (const std::string_view line : split(answer, '\n')) {
    const auto cells = split(line, ',');
    if (cells.size() != asked.size()) continue;
    GpuSample& gpu = gpus.emplace_back();
    for (std::size_t i = 0; i < cells.size(); ++i) asked[i].read(trim(cells[i]), gpu);
  }
  return gpus;
}

std::vector<GpuSample> GpuReader::read() {
  while (!indexes_.empty()) {
    std::vector<std::string> names;
    for (const Field& field : fields_but(refused_)) names.emplace_back(field.name);
    // Asked about all, it still tells of the others when one GPU is lost.
    const auto answer = query_gpus(join(names, ","), env_, patience_);
    if (!answer) break;
    if (const std::string refused = refused_in(answer->out + answer->err);
        std::ranges::count(names, refused) > 0) {
      refused_.push_back(refused);
      continue;
    }
    const std::vector<GpuSample> all = gpus_in(answer->out);
    std::vector<GpuSample> own;
    for (const int index : indexes_) {
      const auto found = std::ranges::find(all, static_cast<float>(index), &GpuSample::index);
      if (found != all.end()) own.push_back(*found);
    }
    return own;
  }
  return {};
}

std::vector<GpuVitals> read_gpus(const std::vector<int>& indexes, const Environment& env) {
  std::vector<GpuVitals> gpus;
  for (const GpuSample& gpu : GpuReader(indexes, env).read()) {
    gpus.push_back({.index = static_cast<int>(gpu.index),
                    .use_percent = whole(gpu.use_percent),
                    .memory_traffic_percent = whole(gpu.memory_traffic_percent),
                    .watts = whole(gpu.watts),
                    .watt_limit = whole(gpu.watt_limit)});
  }
  return gpus;
}

}  // namespace muster::health
