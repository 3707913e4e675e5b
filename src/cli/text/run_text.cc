#include "cli/text/run_text.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/text/columns.h"
#include "cli/text/diagnostic.h"
#include "cli/text/glyphs.h"
#include "cli/text/quantities.h"

namespace muster::cli {
namespace {

std::string_view words_for(protocol::Cause cause) {
  switch (cause) {
    using enum protocol::Cause;
    case gpu_out_of_memory: return "a GPU ran out of memory";
    case host_out_of_memory: return "the host ran out of memory";
    case disk_full: return "a disk was full";
    case gpu_error: return "a GPU or its driver failed";
    case gpu_misuse: return "the program did something illegal on a GPU";
    case nccl_timeout: return "a NCCL operation timed out";
    case missing_module: return "a module is missing";
    case frozen_process: return "a process was frozen";
    case deadlock: return "the processes were deadlocked";
    case failed_preflight: return "a node failed the pre-flight check";
    case no_fabric: return "the fast fabric could not be used";
  }
  return name_of(cause);
}

/// Empty for a run that is free, or whose price is unknown.
std::string cost_of(const api::Run& run) { return run.usd > 0 ? format_usd(*run.usd) : ""; }

std::string step_of(const api::Run& run) { return run.step ? std::to_string(*run.step) : ""; }

/// What a live run is waiting for, or why a run failed.
std::string remark_on(const api::Run& run) {
  const bool failed = run.state == api::State::failed && run.outcome;
  return printable(failed ? run.outcome->what : run.status);
}

std::string status_of(const api::Run& run, Instant now) {
  constexpr std::size_t longest = 200;
  std::string remark = remark_on(run);
  if (remark.size() > longest) remark = remark.substr(0, remark.rfind(' ', longest)) + " ...";
  if (!run.kept_until) return remark;
  return fmt::format("machines kept for {}{}{}", format_duration(*run.kept_until - now),
                     remark.empty() ? "" : "; ", remark);
}

std::string format_failure(const protocol::Outcome& outcome, Palette palette) {
  std::string text;
  for (const std::string& line : outcome.last_lines) {
    text +=
        fmt::format("  {} {}\n", palette.dim("|"), printable(without_escapes(latest_state(line))));
  }
  if (const std::string diagnosis = format_diagnosis(outcome); !diagnosis.empty()) {
    text += fmt::format("{} {}\n", palette.accent("cause:"), diagnosis);
  }
  return text + format_hint(outcome.hint, palette);
}

/// They are told again at the end, since hours of output may have buried them.
std::string format_warnings(const api::Run& run, Palette palette) {
  std::set<std::string_view> told;
  std::string text;
  for (const api::Moment& moment : run.timeline) {
    if (!moment.is_warning || !told.insert(moment.text).second) continue;
    text += format_warning({.what = moment.text}, palette);
  }
  return text;
}

std::string format_way_to_resume(const api::Run& run, Palette palette) {
  const bool did_its_work =
      run.state == api::State::succeeded ||
      (run.outcome && run.outcome->reason == protocol::Reason::outputs_not_stored);
  if (!run.checkpoint || did_its_work) return "";
  return format_hint(fmt::format("`muster resume {}` continues from {}", run.id,
                                 format_checkpoint(*run.checkpoint)),
                     palette);
}

std::string format_leftovers(const api::Run& run, Palette palette) {
  std::string text = format_kept_files(run);
  if (!run.kept_until) return text;
  text += "Its machines are kept until " + format_local_time(*run.kept_until);
  if (run.usd_per_hour > 0) text += fmt::format(", at {} an hour", format_usd(*run.usd_per_hour));
  const std::string entering =
      run.can_be_entered ? fmt::format("`muster exec {}` enters them, ", run.id) : "";
  return text + "\n" +
         format_hint(
             fmt::format(
                 "`muster run FILE --on {0}` reuses them, {1}and `muster cancel {0}` releases them",
                 run.id, entering),
             palette);
}

}  // namespace

std::string title_of(const api::Run& run) {
  return printable(run.name.empty() ? run.id : fmt::format("{} ({})", run.id, run.name));
}

std::string format_state(api::State state, Palette palette) {
  switch (state) {
    case api::State::succeeded: return palette.good(name_of(state));
    case api::State::failed: return palette.bad(name_of(state));
    case api::State::cancelled: return palette.warning(name_of(state));
    default: return palette.accent(name_of(state));
  }
}

std::string format_port(const api::Port& port) {
  return fmt::format("port {} of node 0 is at 127.0.0.1:{}", port.port, port.local_port);
}

std::string format_checkpoint(const api::Checkpoint& checkpoint) {
  std::string text = "the checkpoint";
  if (checkpoint.step) text += fmt::format(" of step {}", *checkpoint.step);
  // One that is used in place has no name, and was not measured.
  return checkpoint.name.empty() ? text
                                 : fmt::format("{} ({})", text, format_size(checkpoint.bytes));
}

std::string format_kept_files(const api::Run& run) {
  std::string text;
  for (const api::Node& node : run.nodes) {
    if (node.kept.empty()) continue;
    text += fmt::format("Files that node {} wrote are kept on {} in {}\n", node.rank,
                        printable(node.host), printable(node.kept));
  }
  return text;
}

std::string format_diagnosis(const protocol::Outcome& outcome) {
  std::string fault = outcome.fault ? fmt::format("the {}'s fault", name_of(*outcome.fault)) : "";
  // That the job's own error is its fault goes without saying.
  if (!outcome.cause) return outcome.fault == protocol::Fault::node ? fault : "";
  const std::string_view cause = words_for(*outcome.cause);
  return fault.empty() ? std::string(cause) : fmt::format("{} ({})", cause, fault);
}

std::string format_summary(const api::Run& run, Palette palette) {
  std::string text =
      fmt::format("Run {} {} {} {}", title_of(run), format_state(run.state, palette),
                  run.state == api::State::succeeded ? "in" : "after",
                  format_duration(run.ended_at.value_or(run.submitted_at) - run.submitted_at));
  if (run.attempts > 1) text += " and " + counted(run.attempts, "attempt");
  if (const std::string cost = cost_of(run); !cost.empty()) text += ", at a cost of " + cost;
  if (const std::string remark = remark_on(run); !remark.empty()) text += ": " + remark;
  text += "\n" + format_warnings(run, palette);
  if (run.outcome) text += format_failure(*run.outcome, palette);
  return text + format_way_to_resume(run, palette) + format_leftovers(run, palette);
}

std::string format_runs(std::span<const api::Run> runs, Instant now, Palette palette,
                        std::span<const std::string> labels) {
  Columns columns(runs, palette);
  using Run = api::Run;
  columns.add("ID", [](const Run& run) { return printable(run.id); });
  columns.add("NAME", [](const Run& run) { return printable(run.name); });
  columns.add("USER", [](const Run& run) { return printable(run.user); });
  for (const std::string& key : labels) {
    columns.add(printable(key), [&](const Run& run) {
      return run.labels.contains(key) ? printable(run.labels.at(key)) : "";
    });
  }
  columns.add("STATE", [&](const Run& run) { return format_state(run.state, palette); });
  columns.add("WHERE", [](const Run& run) { return printable(run.where); });
  columns.add("NODES", [](const Run& run) { return std::to_string(run.node_count); });
  columns.add("AGE", [&](const Run& run) { return format_duration(now - run.submitted_at); });
  columns.add("TIME", [](const Run& run) {
    return run.started_at ? format_duration(run.running_time) : "-";
  });
  columns.add("STEP", step_of);
  columns.add("COST", cost_of);
  columns.add("STATUS", [&](const Run& run) { return status_of(run, now); });
  return columns.format();
}

}  // namespace muster::cli
