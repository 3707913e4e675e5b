#include "cli/text/run_details.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/text/layout_text.h"
#include "cli/text/quantities.h"
#include "cli/text/run_text.h"
#include "cli/text/table.h"

namespace muster::cli {
namespace {

std::string format_past(Instant instant, Instant now) {
  return fmt::format("{} ({} ago)", format_local_time(instant), format_duration(now - instant));
}

std::string format_use(double used, double limit) {
  return limit > 0 ? fmt::format(" ({} used)", format_share(used / limit)) : "";
}

std::string format_saved(const api::Checkpoint& checkpoint, Instant now) {
  std::vector<std::string> parts;
  if (checkpoint.step) parts.push_back(fmt::format("step {}", *checkpoint.step));
  if (!checkpoint.name.empty()) {
    parts.push_back(format_size(checkpoint.bytes));
    parts.push_back("generation " + printable(checkpoint.name));
  }
  parts.push_back("saved " + format_past(checkpoint.at, now));
  return join(parts, ", ");
}

std::string format_labels(const api::Run& run) {
  std::vector<std::string> labels;
  labels.reserve(run.labels.size());
  for (const auto& [key, value] : run.labels) labels.push_back(fmt::format("{}={}", key, value));
  return printable(join(labels, ", "));
}

std::vector<Row> fact_rows(const api::Run& run, Instant now, Palette palette) {
  std::vector<Row> rows;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) rows.push_back({palette.dim(name), std::string(value)});
  };
  add("Run", title_of(run));
  add("User", printable(run.user));
  add("State", format_state(run.state, palette));
  add("Status", printable(run.status));
  if (run.outcome) add("Reason", name_of(run.outcome->reason));
  if (run.exit_code) add("Exit status", std::to_string(*run.exit_code));
  add("Where", fmt::format("{}, {}", printable(run.where), counted(run.node_count, "node")));
  if (run.arrangement) add("Layout", format_arrangement(*run.arrangement));
  add("Submitted", format_past(run.submitted_at, now));
  if (run.started_at) add("Running time", format_duration(run.running_time));
  add("Attempts", std::to_string(run.attempts));
  if (run.step) add("Step", std::to_string(*run.step));
  if (run.checkpoint) add("Checkpoint", format_saved(*run.checkpoint, now));
  add("Checkpoints in", printable(run.checkpoints));
  if (run.goodput) add("Goodput", format_share(*run.goodput));
  if (run.usd != 0) add("Cost", run.usd ? format_usd(*run.usd) : "unknown");
  if (run.usd_per_hour > 0) add("Price", format_usd(*run.usd_per_hour) + " an hour");
  add("Limits", format_limits(run));
  add("Labels", format_labels(run));
  for (const api::Port& port : run.ports) add("Forwarded", format_port(port));
  return rows;
}

std::string format_gpus(const api::Node& node) {
  if (node.gpus.empty()) return "";
  std::vector<std::string> indexes(node.gpus.size());
  std::ranges::transform(node.gpus, indexes.begin(), [](int gpu) { return std::to_string(gpu); });
  return fmt::format("{} (GPU {})", printable(node.gpu_model), join(indexes, ","));
}

std::string format_nodes(const api::Run& run) {
  std::vector<Row> rows;
  rows.reserve(run.nodes.size());
  for (const api::Node& node : run.nodes) {
    rows.push_back({std::to_string(node.rank), printable(node.host), printable(node.address),
                    format_gpus(node)});
  }
  return format_table(rows, "  ");
}

std::string format_timeline(const api::Run& run, Palette palette) {
  std::string text;
  for (const api::Moment& moment : whole_timeline(run)) {
    text += fmt::format("  {}  {}\n", palette.dim(format_local_time(moment.at)),
                        printable(moment.text));
  }
  return text;
}

std::string section(std::string_view heading, std::string_view body) {
  return body.empty() ? "" : fmt::format("\n{}\n{}", heading, body);
}

}  // namespace

std::string format_limits(const api::Run& run) {
  const auto& [restarts, budget, time, deadline, idle] = run.limits;
  std::vector<std::string> parts;
  if (budget) {
    parts.push_back("budget " + format_usd(*budget) +
                    (run.usd ? format_use(*run.usd, *budget) : ""));
  }
  if (time) {
    parts.push_back("time " + format_setting(*time) +
                    format_use(static_cast<double>(run.running_time.count()),
                               static_cast<double>(time->count())));
  }
  if (deadline) parts.push_back("deadline " + format_setting(*deadline));
  if (idle) parts.push_back("idle " + format_setting(*idle));
  if (restarts > 0) parts.push_back(counted(restarts, "restart"));
  return join(parts, ", ");
}

std::vector<api::Moment> whole_timeline(const api::Run& run) {
  std::vector<api::Moment> moments{{run.submitted_at, "submitted"}};
  moments.insert(moments.end(), run.timeline.begin(), run.timeline.end());
  if (!run.outcome || !run.ended_at) return moments;

  std::string outcome(name_of(run.state));
  if (run.state == api::State::failed) outcome += ": " + run.outcome->what;
  // Machines that were kept have a story after the run's end.
  auto place = moments.end();
  while (place != moments.begin() + 1 && (place - 1)->at > *run.ended_at) --place;
  moments.insert(place, {*run.ended_at, std::move(outcome)});
  return moments;
}

std::string format_details(const api::Run& run, Instant now, Palette palette) {
  std::string text = format_table(fact_rows(run, now, palette)) +
                     section(palette.bold("Nodes"), format_nodes(run)) +
                     section(palette.bold("Timeline"), format_timeline(run, palette));
  if (api::is_final(run.state)) text += "\n" + format_summary(run, palette);
  return text;
}

}  // namespace muster::cli
