#include "cli/watching/text.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/text/columns.h"
#include "cli/text/quantities.h"
#include "cli/text/run_text.h"
#include "metrics/summary.h"

namespace muster::cli {
namespace {

using protocol::GpuSample;
using protocol::is_known;

constexpr std::size_t longest_sparkline = 40;
constexpr Millis stale_after = std::chrono::minutes(2);

std::string_view bar(double share) {
  constexpr std::array<std::string_view, 8> bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  return is_known(share) ? bars[std::lround(std::clamp(share, 0.0, 1.0) * 7)] : "?";
}

std::string sparkline(const std::vector<metrics::Stride>& strides) {
  std::vector<double> losses;
  for (const metrics::Stride& stride : strides) {
    if (std::isfinite(stride.loss)) losses.push_back(stride.loss);
  }
  if (losses.size() < 2) return "";
  const auto [low, high] = std::ranges::minmax(losses);
  const std::size_t width = std::min(losses.size(), longest_sparkline);
  std::string line;
  for (std::size_t i = 0; i < width; ++i) {
    line +=
        bar(high > low ? (losses[i * (losses.size() - 1) / (width - 1)] - low) / (high - low) : 0);
  }
  return line;
}

std::string figure(double value, std::string_view unit) {
  return is_known(value) ? fmt::format("{:.0f}{}", value, unit) : "";
}

std::string size(double bytes) { return is_known(bytes) ? format_size(std::llround(bytes)) : ""; }

std::string pair(const std::string& first, std::string_view between, const std::string& second) {
  return first.empty() || second.empty() ? first : fmt::format("{}{}{}", first, between, second);
}

std::string format_progress(const api::Measures& measures, const Insight& insight,
                            Palette palette) {
  const api::Run& run = measures.run;
  std::vector<Row> rows{
      {palette.dim("Run"),
       fmt::format("{} {} on {}, {}", palette.bold(title_of(run)), format_state(run.state, palette),
                   printable(run.where), format_duration(run.running_time))}};
  const auto add = [&](std::string_view name, std::vector<std::string> parts) {
    std::erase(parts, "");
    if (!parts.empty()) rows.push_back({palette.dim(name), join(parts, ", ")});
  };
  const auto count = [](auto number) { return number ? format_count(1.0 * *number) : ""; };
  add("Status", {printable(run.status)});
  add("Step", {pair(count(run.step), " of ", count(insight.total_steps)),
               insight.time_left ? format_duration(*insight.time_left) + " left" : "",
               run.attempts > 1 ? counted(run.attempts - 1, "restart") : ""});
  if (insight.loss) {
    const std::string loss = std::isfinite(*insight.loss) ? fmt::format("{:.4g}", *insight.loss)
                                                          : palette.bad("not finite");
    add("Loss", {pair(loss, "  ", sparkline(measures.strides))});
  }
  if (insight.step_seconds) {
    const auto tokens = insight.tokens_per_second(*insight.step_seconds);
    add("Speed", {fmt::format("{:.3g} s a step", *insight.step_seconds),
                  tokens ? count(tokens) + " tokens a second" : "",
                  insight.mfu ? "MFU " + format_share(*insight.mfu) : ""});
  }
  if (run.usd && run.usd_per_hour > 0) {
    add("Cost", {format_usd(*run.usd), format_usd(*run.usd_per_hour) + " an hour",
                 insight.projected_usd ? format_usd(*insight.projected_usd) + " by the end" : ""});
  }
  return format_table(rows);
}

std::string format_trouble(const GpuSample& gpu, Palette palette) {
  if (gpu.errors > 0) return palette.bad(counted(std::lround(gpu.errors), "memory error"));
  return gpu.throttled_percent > 0 ? palette.warning("throttled") : "";
}

/// A node, or one of its GPUs.
struct Item {
  const api::NodeMeasures* node = nullptr;
  const protocol::Sample* sample = nullptr;
  GpuSample gpu;
};

void add_gpu_columns(Columns<Item>& table, Palette palette) {
  table.add("USE", [](const Item& item) { return figure(item.gpu.use_percent, "%"); });
  table.add("GPU MEMORY", [](const Item& item) {
    return pair(size(item.gpu.memory_bytes), " / ", size(item.gpu.memory_total_bytes));
  });
  table.add("POWER", [](const Item& item) {
    return pair(figure(item.gpu.watts, " W"), " / ", figure(item.gpu.watt_limit, " W"));
  });
  table.add("HEAT", [](const Item& item) { return figure(item.gpu.celsius, " °C"); });
  table.add("CLOCK", [](const Item& item) { return figure(item.gpu.megahertz, " MHz"); });
  table.add("TROUBLE", [&](const Item& item) { return format_trouble(item.gpu, palette); });
}

std::string format_gpus(std::span<const Item> nodes, Palette palette) {
  std::vector<Item> gpus;
  for (const Item& node : nodes) {
    for (const GpuSample& gpu : node.sample->gpus) gpus.push_back({node.node, node.sample, gpu});
  }
  if (gpus.empty()) return "";
  Columns<Item> table(gpus, palette);
  table.add("NODE", [](const Item& item) { return std::to_string(item.node->rank); });
  table.add("GPU", [](const Item& item) { return figure(item.gpu.index, ""); });
  add_gpu_columns(table, palette);
  return "\n" + table.format();
}

/// `stale_before` is absent for a run that has ended.
std::string format_nodes(std::span<const Item> nodes, bool with_gpus,
                         std::optional<Instant> stale_before, Palette palette) {
  Columns<Item> table(nodes, palette);
  table.add("NODE", [](const Item& item) { return std::to_string(item.node->rank); });
  table.add("HOST", [&](const Item& item) {
    return printable(item.node->host) +
           (item.sample->to < stale_before ? palette.warning(" (silent)") : "");
  });
  if (with_gpus) {
    table.add("GPUS", [&](const Item& item) {
      std::string bars;
      for (const GpuSample& gpu : item.sample->gpus) bars += bar(gpu.use_percent / 100);
      return bars;
    });
    add_gpu_columns(table, palette);
  }
  table.add("CPU", [](const Item& item) { return figure(item.sample->host.cpu_percent, "%"); });
  table.add("MEMORY", [](const Item& item) { return size(item.sample->host.memory_bytes); });
  table.add("DISK FREE", [](const Item& item) { return size(item.sample->host.disk_free_bytes); });
  table.add("READ, WRITE /s", [](const Item& item) {
    const protocol::HostSample& host = item.sample->host;
    return pair(size(host.disk_read_bytes_per_second), ", ",
                size(host.disk_write_bytes_per_second));
  });
  table.add("NET IN, OUT /s", [](const Item& item) {
    const protocol::HostSample& host = item.sample->host;
    return pair(size(host.network_in_bytes_per_second), ", ",
                size(host.network_out_bytes_per_second));
  });
  return "\n" + table.format();
}

}  // namespace

std::string format_advice(const Insight& insight, const api::Run& run, Palette palette) {
  std::string text;
  for (const metrics::Advice& advice : insight.advice) {
    const std::string stake =
        run.usd && run.usd_per_hour > 0
            ? fmt::format("{} an hour, {} so far", format_usd(advice.share * *run.usd_per_hour),
                          format_usd(advice.share * *run.usd))
            : format_share(advice.share) + " of the run";
    text += fmt::format("  {} (up to {})\n    {}\n    {} {}\n", palette.warning(advice.finding),
                        stake, advice.evidence, palette.accent("hint:"), advice.remedy);
  }
  return text.empty() ? "" : fmt::format("\n{}\n{}", palette.bold("Advice"), text);
}

std::string format_top(const api::Measures& measures, Instant now, int rows, Palette palette) {
  const api::Run& run = measures.run;
  const Insight insight = Insight::of(measures);
  const std::string head =
      format_progress(measures, insight, palette) + format_advice(insight, run, palette);

  const bool has_ended = api::is_final(run.state);
  std::vector<Item> nodes;
  for (const api::NodeMeasures& node : measures.nodes) {
    const auto& sample = has_ended && node.steady ? node.steady : node.latest;
    if (!sample) continue;
    metrics::Mean<GpuSample> mean;
    for (const GpuSample& gpu : sample->gpus) mean.add(gpu);
    GpuSample all = mean.value();
    all.errors *= static_cast<float>(sample->gpus.size());
    nodes.push_back({&node, &*sample, all});
  }
  if (nodes.empty()) return head + (has_ended ? "" : "\nNo node has been sampled yet\n");

  const auto stale_before = has_ended ? std::nullopt : std::optional(now - stale_after);
  std::string whole =
      head + format_nodes(nodes, false, stale_before, palette) + format_gpus(nodes, palette);
  if (std::ranges::count(whole, '\n') <= rows) return whole;
  return head + format_nodes(nodes, true, stale_before, palette);
}

}  // namespace muster::cli
