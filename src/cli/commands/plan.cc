#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/job_defaults.h"
#include "cli/planning/following.h"
#include "cli/planning/json.h"
#include "cli/planning/plan_text.h"
#include "cli/planning/planning.h"
#include "cli/planning/requests.h"
#include "cli/resources/services.h"
#include "cli/text/diagnostic.h"
#include "planner/handover.h"
#include "resources/references.h"
#include "targets/registry.h"
#include "targets/target.h"

namespace muster::cli {
namespace {

constexpr int usual_top = 5;

/// Also holds each place against the catalog.
spec::TargetRules planning_rules(spec::TargetRules rules, const catalog::Catalog& catalog) {
  rules.check = [&catalog, check = rules.check](const spec::Place& place,
                                                const spec::Job& job) -> Result<> {
    if (catalog.covers(place)) TRY(check_in_catalog(place, job, catalog));
    return check(place, job);
  };
  return rules;
}

/// A run never goes to a cloud unasked, but a plan costs nothing.
bool outgrows_default_place(const Planning& planning) {
  const planner::Plan& plan = planning.plan();
  return plan.candidates.empty() ||
         (planning.job().picks_gpus && plan.candidates.front().sizing.gpus_per_node == 0);
}

std::optional<Error> doubt_about_default_time(const Planning& planning,
                                              const spec::Config& config) {
  const planner::Plan& plan = planning.plan();
  spec::Job job = planning.job();
  if (plan.candidates.empty() || job.limits.time || job.limits.budget) return std::nullopt;
  if (!(plan.candidates.front().usd_per_hour > 0)) return std::nullopt;
  job.limits.time = config.default_time;
  return doubt_about_time(job, plan.candidates.front().sizing.work_hours);
}

review::Verdict review_as_planned(const Planning& planning, const spec::Reading& reading,
                                  const Home& home) {
  spec::Job job = planning.job();
  if (const auto handover = planner::hand_over(planning.plan(), planning.request_for(job), true);
      !planning.plan().candidates.empty() && handover) {
    job = handover->job;
  }
  const auto files =
      archive::list_work_folder(job.workdir, home.state).value_or(std::vector<archive::Entry>());
  return review::review({job, reading, files, wall_time()});
}

/// For the first place that `run` would try.
Result<int> print_requests(const Arguments& arguments) {
  const CheckedJob checked = TRY(check_job(arguments, Purpose::check));
  say_warnings(checked);
  const spec::Job& job = checked.jobs.front();
  const spec::Place& place = job.where.front();
  const auto requests =
      TRY(TRY(targets::open_target(place, checked.context, checked.home))->requests(job));
  if (arguments.has("--json")) return report(requests_json(place, requests));
  if (requests.empty()) {
    say(fmt::format("A run on {} makes no calls to a cloud\n", printable(to_string(place))));
  }
  return report(format_requests(place, requests));
}

Result<int> perform(const Arguments& arguments) {
  if (const auto source = resource_file_in(arguments))
    return plan_services(source->path, arguments);
  if (arguments.has("--requests")) return print_requests(arguments);
  const std::optional<int> top = TRY(arguments.number("--top", 1));
  const Environment env = current_environment();
  const Home home = TRY(Home::of(env));
  const targets::Context context = TRY(targets::current_context(home));
  const catalog::Catalog catalog = TRY(load_catalog(context));
  const spec::TargetRules rules = planning_rules(TRY(targets::job_rules(context, home)), catalog);
  const Planning::Sources sources{.context = context, .home = home, .catalog = &catalog};

  spec::JobInput input = TRY(job_input(arguments, env));
  if (!input.file && input.overrides.empty()) {
    return bad_input("no job is given", "name a job file, or give `--model` or `--gpus`");
  }
  TRY(resources::resolve_references(input, context, home));
  if (!input.file && input.command.empty()) input.command = {"true"};
  spec::LoadedJob loaded = TRY(spec::load_job(input, rules));
  auto planning = TRY(Planning::make(loaded.job, sources));
  std::vector<Error> warnings;
  if (!gives(input, "where") && outgrows_default_place(*planning)) {
    input.overrides.push_back({.field = "where", .value = std::string(catalog::every_cloud)});
    planning = TRY(Planning::make(TRY(spec::load_job(input, rules)).job, sources));
    warnings.push_back({.what = "the job has no `where`, and this machine lacks what it needs, so "
                                "this plan is for the clouds"});
  }

  const planner::Plan& plan = planning->plan();
  warnings.insert(warnings.end(), plan.warnings.begin(), plan.warnings.end());
  if (input.file || !arguments.command().empty()) {
    TRY(heed(review_as_planned(*planning, loaded.reading, home), arguments.has("--force"),
             warnings));
  }
  warnings.insert(warnings.end(), loaded.warnings.begin(), loaded.warnings.end());
  if (auto doubt = doubt_about_default_time(*planning, TRY(targets::read_config(context)))) {
    warnings.push_back(*doubt);
  }
  if (arguments.has("--json")) {
    TRY(print(plan_json(plan, planning->job(), warnings, catalog, top)));
  } else {
    TRY(print(format_plan(plan, planning->job(), top.value_or(usual_top), stdout_palette())));
    for (const Error& warning : warnings) say(format_warning(warning, stderr_palette()));
  }
  if (!plan.candidates.empty()) return exit_status::ok;
  return bad_input("no offer will do", planner::advice_on(plan, planning->job()));
}

}  // namespace

Subcommand plan_command() {
  return {
      .name = "plan",
      .summary = "See where a job fits, and what finishing it would cost",
      .details =
          "Ranks offers by the cost of finishing if the job has a `model`, and else by price.\n"
          "It needs no account and no network. Exits with 2 if no offer will do. For a\n"
          "service, it tells which GPUs hold the model, and what each place would cost.",
      .operands = {job_file_operand()},
      .command_help = job_command_help,
      .flags =
          with_field_flags({{.name = "--top", .value = "N", .help = "Show this many candidates"},
                            {.name = "--requests", .help = "Print the calls that `run` would make"},
                            {.name = "--force", .help = "Plan even if a check of the job fails"},
                            json_flag("Print the plan as JSON")}),
      .examples = {{"Plan the job that a file describes", "muster plan job.yaml"},
                   {"See what a deadline costs on spot",
                    "muster plan job.yaml --where any --spot auto --deadline 2d"},
                   {"Price a model, with no file",
                    "muster plan --model llama-3-70b --tokens 10B --where any"}},
      .perform = perform,
  };
}

}  // namespace muster::cli
