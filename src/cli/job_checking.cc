#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "cli/job_arguments.h"
#include "cli/job_defaults.h"
#include "cli/planning/following.h"
#include "cli/sweep/flags.h"
#include "cli/sweep/jobs.h"
#include "cli/terminal.h"
#include "cli/text/diagnostic.h"
#include "cli/text/quantities.h"
#include "cli/visit.h"
#include "resources/references.h"
#include "storage/format.h"
#include "targets/registry.h"

namespace muster::cli {
namespace {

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
