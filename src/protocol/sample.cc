#include "protocol/sample.h"

#include <algorithm>
#include <cstdint>

#include "base/frame.h"

namespace muster::protocol {
namespace {

template <class Figures>
constexpr std::uint16_t figure_count = sizeof(Figures) / sizeof(float);

template <class Figures>
void blend_all(Figures& own, const Figures& other, float share) {
  for_each_figure<Figures>([&](const char* /*name*/, float Figures::* figure) {
    own.*figure = blend(own.*figure, other.*figure, share);
  });
}

/// `bytes` may have fewer figures than this release knows, or more.
template <class Figures>
Figures figures_in(std::string_view bytes) {
  Figures figures;
  bytes.copy(reinterpret_cast<char*>(&figures), sizeof figures);
  return figures;
}

}  // namespace

float blend(float own, float other, float share) {
  if (!is_known(own) || !is_known(other)) return is_known(own) ? own : other;
  return own == other ? own : own * (1 - share) + other * share;
}

void Sample::absorb(const Sample& later) {
  const Millis both = std::max(span() + later.span(), Millis(1));
  const float share = static_cast<float>(later.span().count()) / static_cast<float>(both.count());
  to = later.to;
  blend_all(host, later.host, share);
  for (const GpuSample& gpu : later.gpus) {
    const auto own = std::ranges::find(gpus, gpu.index, &GpuSample::index);
    if (own == gpus.end()) {
      gpus.push_back(gpu);
      continue;
    }
    const GpuSample before = *own;
    blend_all(*own, gpu, share);
    own->memory_bytes = std::fmax(before.memory_bytes, gpu.memory_bytes);
    own->errors = std::fmax(before.errors, gpu.errors);
  }
}

std::string Sample::pack() const {
  std::string bytes;
  append_integer(bytes, from);
  append_integer(bytes, to);
  append_integer(bytes, figure_count<HostSample>);
  append_integer(bytes, figure_count<GpuSample>);
  append_integer(bytes, host);
  for (const GpuSample& gpu : gpus) append_integer(bytes, gpu);
  return bytes;
}

Result<Sample> Sample::unpack(std::string_view bytes) {
  constexpr const char* damaged = "a sample of metrics is damaged";
  if (bytes.size() < 2 * (sizeof(Instant) + sizeof(std::uint16_t))) return fail(damaged);
  Sample sample{.from = take_integer<Instant>(bytes), .to = take_integer<Instant>(bytes)};
  const std::size_t of_host = take_integer<std::uint16_t>(bytes) * sizeof(float);
  const std::size_t of_gpu = take_integer<std::uint16_t>(bytes) * sizeof(float);
  if (sample.from < Instant() || sample.to < sample.from || of_gpu == 0 || bytes.size() < of_host ||
      (bytes.size() - of_host) % of_gpu != 0) {
    return fail(damaged);
  }
  sample.host = figures_in<HostSample>(bytes.substr(0, of_host));
  sample.gpus.reserve((bytes.size() - of_host) / of_gpu);
  for (std::size_t at = of_host; at < bytes.size(); at += of_gpu) {
    sample.gpus.push_back(figures_in<GpuSample>(bytes.substr(at, of_gpu)));
  }
  return sample;
}

}  // namespace muster::protocol
