#include "cli/job_arguments.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/env_files.h"
#include "cli/job_defaults.h"
#include "cli/planning/following.h"
#include "cli/sweep/flags.h"
#include "cli/sweep/jobs.h"
#include "cli/terminal.h"
#include "cli/text/diagnostic.h"
#include "cli/text/quantities.h"
#include "cli/visit.h"
#include "foreign/foreign.h"
#include "resources/file.h"
#include "resources/references.h"
#include "storage/format.h"
#include "targets/registry.h"

namespace muster::cli {
namespace {

struct JobFlag {
  std::string_view field;
  Flag flag;
};

std::vector<JobFlag> job_flags() {
  using enum Completes;
  return {
      {"name", {"--name", 0, "NAME", "What to call the run"}},
      {"where", {"--where", 0, "PLACE,...", "Where it may run", places}},
      {"nodes", {"--nodes", 0, "N", "How many nodes, or a range such as 2..8"}},
      {"gpus", {"--gpus", 0, "MODEL:N,...", "GPUs per node, such as A100:8, any:1 or none"}},
      {"cpus", {"--cpus", 0, "N", "The least CPUs per node"}},
      {"memory", {"--memory", 0, "SIZE", "The least memory per node, such as 64GB"}},
      {"disk", {"--disk", 0, "SIZE", "The least free disk per node"}},
      {"instance_type", {"--instance-type", 0, "NAME,...", "Only these machine types of a cloud"}},
      {"spot",
       {"--spot",
        0,
        "WHEN",
        "Use spot capacity: true, false or auto",
        choices,
        {"true", "false", "auto"}}},
      {"model",
       {"--model", 0, "NAME", "What it trains: a name such as llama-3-8b, or a config.json",
        files}},
      {"model.tokens", {"--tokens", 0, "COUNT", "How many tokens it trains on, such as 2B"}},
      {"image", {"--image", 0, "IMAGE", "The container image to run in"}},
      {"workdir", {"--workdir", 0, "DIR", "The folder to send to every node", folders}},
      {"setup", {"--setup", 0, "SCRIPT", "Shell text to run first, once per node"}},
      {"launcher",
       {"--launcher",
        0,
        "NAME",
        "How processes are started: none, torch or mpi",
        choices,
        {"none", "torch", "mpi"}}},
      {"processes_per_node",
       {"--processes-per-node", 0, "N", "How many the launcher starts; default: one per GPU"}},
      {"env", {"--env", 'e', "KEY=VALUE", "Set a variable (repeatable)"}},
      {"secrets", {"--secret", 0, "KEY", "Pass on a variable of yours, masked (repeatable)"}},
      {"labels", {"--label", 0, "KEY=VALUE", "Label the run (repeatable)"}},
      {"ports", {"--port", 0, "PORT", "Forward a port of node 0 to here (repeatable)"}},
      {"mounts",
       {"--mount", 0, "HOST[:PATH][:ro]", "Mount a host folder, or NFS or Lustre (repeatable)"}},
      {"inputs",
       {"--input", 0, "NAME=FROM", "Put data at $MUSTER_INPUT_NAME on every node (repeatable)"}},
      {"checkpoints",
       {"--checkpoints", 0, "LOCATION", "The folder or bucket behind $MUSTER_CHECKPOINT_DIR",
        folders}},
      {"outputs",
       {"--outputs", 0, "LOCATION", "The folder or bucket behind $MUSTER_OUTPUT_DIR", folders}},
      {"limits.budget", {"--budget", 0, "USD", "Stop in time to stay within this cost"}},
      {"limits.time", {"--time", 0, "DURATION", "Stop after this much running time, such as 12h"}},
      {"limits.deadline", {"--deadline", 0, "DURATION", "Plan to finish within this time"}},
      {"limits.restarts", {"--restarts", 0, "N", "How often to start again after the job fails"}},
      {"keep", {"--keep", 0, "DURATION", "Hold the machines this long after the run"}},
  };
}

Result<spec::Source> read_job_file(const std::string& path, const Environment& env) {
  const bool is_script = path.ends_with(".py") || path.ends_with(".sh");
  if (is_script || (!path_exists(path) && find_program(path, env))) {
    const std::string_view interpreter = path.ends_with(".py") ? "python " : is_script ? "sh " : "";
    return bad_input(fmt::format("`{}` is not a job file", path),
                     fmt::format("put `--` before a command: muster run -- {}{}", interpreter,
                                 shell_quote(path)));
  }
  spec::Source source = TRY(spec::read_source(path));
  if (!resources::declares_resources(source)) return source;
  return bad_input(fmt::format("`{}` declares things that stay, and is no job", printable(path)),
                   "`muster diff` and `muster apply` take it");
}

Result<> translate(spec::JobInput& input) {
  if (auto translation = TRY(foreign::translate(input, foreign::Wanted::job))) {
    input.translation = std::move(translation->tree);
    input.translation_warnings = std::move(translation->warnings);
  }
  return {};
}

/// Checkpoints that were copied to `file://` beside the code are no part of it.
void leave_out_stores(std::vector<archive::Entry>& entries) {
  std::set<std::string> folders;
  for (const archive::Entry& entry : entries) {
    const fs::path generations = entry.path.parent_path();
    if (generations.filename() != storage::generations_folder) continue;
    if (!storage::Record::at((generations.filename() / entry.path.filename()).native())) continue;
    folders.insert(generations);
    folders.insert(generations.parent_path() / storage::objects_folder);
  }
  if (folders.empty()) return;
  std::erase_if(entries, [&](const archive::Entry& entry) {
    return folders.contains(entry.path) || folders.contains(entry.path.parent_path());
  });
}

Result<> load_one(const spec::JobInput& input, const spec::TargetRules& rules,
                  CheckedJob& checked) {
  auto [job, warnings, reading] = TRY(spec::load_job(input, rules));
  checked.reading = std::move(reading);
  checked.jobs = {std::move(job)};
  checked.warnings = std::move(warnings);
  return {};
}

Result<> load_sweep(const spec::JobInput& input, const spec::TargetRules& rules,
                    const SweepArguments& given, CheckedJob& checked) {
  const auto load = [&](const Point& point) -> Result<spec::Job> {
    spec::JobInput with_point = input;
    for (const auto& [variable, value] : point) {
      with_point.overrides.push_back({"--sweep", "env", fmt::format("{}={}", variable, value)});
    }
    auto [job, warnings, reading] = TRY(spec::load_job(with_point, rules));
    checked.reading = std::move(reading);
    checked.warnings = std::move(warnings);  // They are the same at every point.
    return std::move(job);
  };
  checked.sweep = given.sweep;
  for (const Axis& axis : given.axes) checked.swept_variables.push_back(axis.variable);
  checked.jobs = TRY(sweep_jobs(given.axes, given.sweep.id, load));
  return {};
}

}  // namespace

Operand job_file_operand() {
  return {.name = "FILE",
          .help = "The job file, in YAML or JSON",
          .count = Operand::Count::optional,
          .completes = Completes::files};
}

std::vector<Flag> with_job_flags(std::vector<Flag> flags) {
  flags.push_back(
      {.name = "--debug", .help = "Keep the machines for 30m, and never restart the job"});
  flags.push_back(
      {.name = "--force", .help = "Go on even if the model cannot fit, or a check fails"});
  std::ranges::move(sweep_flags(), std::back_inserter(flags));
  return with_field_flags(std::move(flags));
}

std::vector<Flag> with_field_flags(std::vector<Flag> flags) {
  for (JobFlag& job_flag : job_flags()) flags.push_back(std::move(job_flag.flag));
  flags.push_back({env_file_flag, 0, "FILE",
                   "Set the variables and secrets of a .env file (repeatable)", Completes::files});
  return flags;
}

std::vector<Flag> with_flags_for(std::initializer_list<std::string_view> fields,
                                 std::vector<Flag> flags) {
  for (auto& [field, flag] : job_flags()) {
    if (std::ranges::count(fields, field) > 0) flags.push_back(std::move(flag));
  }
  return flags;
}

std::vector<spec::Override> overrides_in(const Arguments& arguments) {
  std::vector<spec::Override> overrides;
  for (const auto& [field, flag] : job_flags()) {
    for (const std::string& value : arguments.values(flag.name)) {
      overrides.push_back(
          {.flag = std::string(flag.name), .field = std::string(field), .value = value});
    }
  }
  return overrides;
}

Result<spec::JobInput> input_without_file(const Arguments& arguments, const Environment& env) {
  std::error_code error;
  spec::JobInput input{.command = arguments.command(),
                       .overrides = overrides_in(arguments),
                       .caller_folder = fs::current_path(error),
                       .caller_env = env};
  if (error && arguments.visit() == nullptr)
    return fail("cannot find the current folder: " + error.message());
  return input;
}

Result<spec::JobInput> job_input(const Arguments& arguments, const Environment& env) {
  spec::JobInput input = TRY(input_without_file(arguments, env));
  if (const Visit* visit = arguments.visit()) {
    input.file = visit->file;
    input.caller_folder = visit->work;
    input.caller_env = visit->secrets;
    if (!visit->is_trusted) input.fence = visit->work;
    input.overrides.push_back({.flag = "folder", .field = "workdir", .value = "."});
  } else if (!arguments.operands().empty()) {
    input.file = TRY(read_job_file(arguments.operands().front(), env));
  }
  const Environment variables = TRY(read_env_files(arguments));
  for (const auto& [name, value] : variables) input.caller_env[name] = value;
  TRY(translate(input));
  if (variables.empty()) return input;
  // A translation says which of them are secrets, and may itself depend on the others.
  TRY(add_variables(variables, input));
  TRY(translate(input));
  return input;
}

Result<std::vector<archive::Entry>> files_to_send(const fs::path& workdir, const Home& home) {
  std::vector<archive::Entry> files = TRY(archive::list_work_folder(workdir, home.state));
  leave_out_stores(files);
  return files;
}

Result<CheckedJob> check_job(const Arguments& arguments, Purpose purpose,
                             std::span<const spec::Override> defaults,
                             std::span<const spec::Override> demands) {
  if (arguments.has("--debug") && arguments.has("--restarts")) {
    return bad_input("give either `--debug` or `--restarts`, not both",
                     "`--debug` never restarts the job");
  }
  const std::optional<SweepArguments> sweep = TRY(sweep_in(arguments));
  const Environment env = current_environment();
  spec::JobInput input = TRY(job_input(arguments, env));
  if (!input.file && input.command.empty()) {
    return bad_input("no job is given", "name a job file, or put a command after `--`");
  }
  add_defaults(input, defaults);
  input.overrides.insert(input.overrides.end(), demands.begin(), demands.end());
  if (arguments.has("--debug")) add_debugging(input);

  CheckedJob checked{.home = TRY(Home::of(env))};
  checked.context = TRY(targets::current_context(checked.home));
  TRY(resources::resolve_references(input, checked.context, checked.home));
  const spec::TargetRules rules =
      rules_for(arguments.visit(), TRY(rules_for_running(checked.context, checked.home)),
                checked.context, checked.home);
  TRY(sweep ? load_sweep(input, rules, *sweep, checked) : load_one(input, rules, checked));
  checked.files = TRY(files_to_send(checked.jobs.front().workdir, checked.home));

  // The review needs the planner's choice of machines, but explains a bad layout better.
  const bool force = arguments.has("--force");
  const Result<> planned =
      follow_plan(checked, {.may_connect = purpose == Purpose::run, .force = force});
  TRY(heed(review::review({checked.jobs.back(), checked.reading, checked.files, wall_time()}),
           force, checked.warnings));
  TRY(planned);
  if (sweep && checked.jobs.front().keep > Millis::zero()) {
    checked.warnings.push_back(
        {.what = fmt::format("each run of the sweep holds its machines for {} after it ends, and "
                             "later runs may have to wait for them",
                             format_setting(checked.jobs.front().keep)),
         .hint = "`--keep off` frees them at once"});
  }

  if (auto huge = archive::warn_if_huge(checked.files)) {
    checked.warnings.push_back(std::move(*huge));
  }
  return checked;
}

Result<> heed(review::Verdict verdict, bool force, std::vector<Error>& warnings) {
  if (!force && !verdict.errors.empty()) return Unexpected(std::move(verdict.errors.front()));
  std::ranges::move(verdict.errors, std::back_inserter(warnings));
  std::ranges::move(verdict.warnings, std::back_inserter(warnings));
  return {};
}

void say_warnings(const CheckedJob& checked) {
  for (const Error& warning : checked.warnings) say(format_warning(warning, stderr_palette()));
  say(checked.plan_summary);
}

}  // namespace muster::cli
