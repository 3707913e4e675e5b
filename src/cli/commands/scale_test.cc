#include <algorithm>
#include <ranges>
#include <set>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/lists.h"
#include "cli/remote/commands.h"
#include "cli/scaling/report.h"
#include "cli/scaling/trial.h"
#include "cli/selection.h"
#include "cli/submission.h"
#include "cli/text/diagnostic.h"
#include "cli/text/quantities.h"
#include "cli/text/run_text.h"
#include "targets/registry.h"

namespace muster::cli {
namespace {

constexpr Millis usual_time = std::chrono::minutes(10);
constexpr std::size_t most_sizes = 16;
constexpr int some_size_failed = 1;

Result<std::set<int>> sizes_in(const Arguments& arguments) {
  const std::string hint = "write two or more, as in `--nodes 1,2,4`";
  std::set<int> sizes;
  for (const std::string& item : listed_in(arguments, "--nodes")) {
    const auto size = parse_number<int>(item);
    if (!(size > 0)) {
      return bad_input(fmt::format("`--nodes`: {} is not a number of nodes", spec::cite(item)),
                       hint);
    }
    sizes.insert(*size);
  }
  if (sizes.size() < 2) return bad_input("`--nodes` must list the sizes to compare", hint);
  if (sizes.size() > most_sizes) {
    return bad_input(fmt::format("`--nodes` lists more than {} sizes", most_sizes));
  }
  return sizes;
}

Result<Growth> growth_in(const Arguments& arguments) {
  const std::string word = to_lower(arguments.value("--scaling").value_or("weak"));
  if (word == "weak" || word == "strong") return word == "weak" ? Growth::weak : Growth::strong;
  return bad_input(fmt::format("`--scaling` must be `weak` or `strong`, not {}", spec::cite(word)));
}

Result<Speedometer::Rules> rules_in(const Arguments& arguments) {
  Speedometer::Rules rules{.speed_pattern = arguments.value("--speed-pattern").value_or("")};
  rules.warm_up = TRY(arguments.number("--warm-up")).value_or(rules.warm_up);
  rules.steps = TRY(arguments.number("--steps", 1)).value_or(rules.steps);
  TRY(naming_flag("--speed-pattern", Speedometer::make(rules)));
  return rules;
}

/// Smallest first. None is started before all are known to be valid.
Result<std::vector<CheckedJob>> check_sizes(const Arguments& arguments) {
  const std::set<int> sizes = TRY(sizes_in(arguments));
  std::vector<CheckedJob> all;
  for (const int size : sizes | std::views::reverse) {
    std::vector<spec::Override> demands{{"--nodes", "nodes", std::to_string(size)}};
    // The planner might pick other GPUs for each size.
    if (!all.empty() && all.back().jobs.front().model && !arguments.has("--gpus")) {
      demands.push_back({"", "gpus", to_string(all.back().jobs.front().gpus.front())});
    }
    auto checked = check_job(arguments, Purpose::run, {}, demands);
    if (!checked && !all.empty()) {
      checked.error().what.insert(0, fmt::format("on {}: ", counted(size, "node")));
    }
    all.insert(all.begin(), TRY(std::move(checked)));
  }
  return all;
}

Millis time_for(const spec::Job& job, const Arguments& arguments) {
  return arguments.has("--time") ? *job.limits.time
                                 : std::min(usual_time, job.limits.time.value_or(usual_time));
}

Result<> confirm(const std::vector<CheckedJob>& sizes, const Arguments& arguments) {
  double usd = 0;
  for (const CheckedJob& size : sizes) {
    const spec::Job& job = size.jobs.front();
    usd += targets::highest_usd_per_hour(job, size.context, size.home).value_or(0) *
           Hours(time_for(job, arguments)).count();
  }
  if (usd == 0) return {};
  say(fmt::format(
      "These {} runs cost up to {} in all, at {} each, plus the time to start their nodes\n",
      sizes.size(), format_usd(usd),
      format_setting(time_for(sizes.front().jobs.front(), arguments))));
  return ask_to_spend(arguments);
}

Result<fs::path> plot_path(const Arguments& arguments, const std::string& name) {
  fs::path path = arguments.value("--plot").value_or(name + "-scaling.svg");
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  if (fs::is_directory(absolute.parent_path(), error) && !fs::is_directory(absolute, error)) {
    return path;
  }
  return bad_input(
      fmt::format("`--plot`: {} is not a file in a folder that exists", spec::cite(path.native())));
}

void explain_silence(const api::Run& run) {
  say(format_summary(run, stderr_palette()));
  if (run.state == api::State::failed && !protocol::is_limit(run.outcome->reason)) return;
  say(format_error({.what = "the job printed too little to be timed",
                    .hint = "it should print lines such as `step 12`; or see `--speed-pattern`, "
                            "`--time` and `recovery.step_pattern`"},
                   stderr_palette()));
}

Result<int> report_scaling(const Scaling& scaling, const fs::path& plot,
                           const Arguments& arguments) {
  const auto is_measured = [](const ScalingPoint& point) { return point.speed.has_value(); };
  const bool has_plot = std::ranges::any_of(scaling.points, is_measured);
  // What was paid for is printed even if the plot cannot be written.
  std::error_code ignored;
  const Result<> plotted =
      has_plot ? write_file_atomically(fs::absolute(plot, ignored), plot_scaling(scaling))
               : Result<>();
  const std::string written = has_plot && plotted ? plot.native() : "";
  if (arguments.has("--json")) {
    TRY(print(scaling_json(scaling, written)));
  } else {
    TRY(print(format_scaling(scaling, stdout_palette())));
    for (const Error& warning : scaling.warnings) say(format_warning(warning, stderr_palette()));
    if (!written.empty()) say(fmt::format("The plot is in {}\n", printable(written)));
  }
  TRY(plotted);
  return std::ranges::all_of(scaling.points, is_measured) ? exit_status::ok : some_size_failed;
}

Result<int> perform(const Arguments& arguments) {
  const Growth growth = TRY(growth_in(arguments));
  Speedometer::Rules rules = TRY(rules_in(arguments));
  const std::vector<CheckedJob> sizes = TRY(check_sizes(arguments));
  const CheckedJob& largest = sizes.back();
  const spec::Job& job = largest.jobs.front();
  const fs::path plot = TRY(plot_path(arguments, job.name));
  rules.step_pattern = job.recovery.step_pattern;
  TRY(require_secrets(job, largest.context.env));
  for (const Error& warning : largest.warnings) say(format_warning(warning, stderr_palette()));
  TRY(confirm(sizes, arguments));

  TRY(make_private_folder(largest.home.state));
  const std::string snapshot =
      TRY(archive::take_snapshot(job.workdir, largest.files, largest.home.snapshots()));
  api::Client client = TRY(own_client());
  Signals signals = TRY(Signals::hold());
  Interruption signal;
  std::vector<Trial> trials;
  for (const CheckedJob& size : sizes) {
    api::Submit request{.id = api::new_run_id(),
                        .job = as_trial(size.jobs.front(), time_for(job, arguments)),
                        .snapshot = snapshot,
                        .context = size.context};
    TRY(targets::prepare(request.job, size.context, size.home));
    Speedometer meter = TRY(Speedometer::make(rules));
    const api::Run run = TRY(run_trial(client, request, meter, signals, signal));
    if (signal) break;
    const bool is_printed = !rules.speed_pattern.empty();
    trials.push_back(
        {run, is_printed ? Workload{.unit = "units", .per_step = 0} : workload_of(size, growth),
         meter.reading()});
    const bool is_measured = is_printed ? meter.reading().printed_speed.has_value()
                                        : meter.reading().step_seconds.has_value();
    if (is_measured &&
        (run.state != api::State::failed || protocol::is_limit(run.outcome->reason))) {
      continue;
    }
    trials.back().reading = {};
    explain_silence(run);
    // Larger runs would fail alike, and cost more.
    if (run.outcome->cause != protocol::Cause::gpu_out_of_memory) break;
  }
  if (signal) say("Interrupted; the run that was under way is cancelled\n");
  if (trials.empty()) return exit_status::of_signal(*signal);
  const int status =
      TRY(report_scaling(judge_scaling(job.name, std::move(trials)), plot, arguments));
  return signal ? exit_status::of_signal(*signal) : status;
}

std::vector<Flag> flags() {
  return with_flags_for(
      {"where", "gpus", "instance_type", "model", "image", "launcher", "processes_per_node", "env",
       "secrets"},
      {{.name = "--nodes", .value = "N,...", .help = "The sizes to compare"},
       {.name = "--steps", .value = "N", .help = "Time this many steps at each size; default 20"},
       {.name = "--warm-up", .value = "N", .help = "After this many; default 5"},
       {.name = "--time",
        .value = "DURATION",
        .help = "Stop each run after this long; default 10m"},
       {.name = "--scaling",
        .value = "KIND",
        .help = "weak if each rank has its own batch, as by default; else strong",
        .completes = Completes::choices,
        .choices = {"weak", "strong"}},
       {.name = "--speed-pattern",
        .value = "REGEX",
        .help = "Read the whole job's speed from its output"},
       {.name = "--plot",
        .value = "FILE",
        .help = "Where the SVG goes; default NAME-scaling.svg",
        .completes = Completes::files},
       {.name = "--yes", .letter = 'y', .help = "Do not ask before spending money"},
       {.name = "--force", .help = "Go on even if the model cannot fit, or a check fails"},
       json_flag("Print the results as JSON")});
}

}  // namespace

Subcommand scale_test_command() {
  return {
      .name = "scale-test",
      .summary = "Measure how a job's speed and cost change with its size",
      .details =
          "Runs the job briefly at each size in turn, leaving its checkpoints and outputs alone.\n"
          "Exits with 1 if a size could not be measured.",
      .operands = {job_file_operand()},
      .command_help = job_command_help,
      .flags = flags(),
      .examples = {{"See whether more nodes would pay", "muster scale-test job.yaml --nodes 1,2,4"},
                   {"Use the speed that a benchmark prints",
                    "muster scale-test job.yaml --nodes 1,2 --speed-pattern 'img/sec: ([\\d.]+)'"}},
      .perform = perform,
      .at_server = refuse_at_server,
  };
}

}  // namespace muster::cli
