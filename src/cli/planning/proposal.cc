#include "cli/planning/proposal.h"

#include "cli/job_arguments.h"
#include "cli/job_defaults.h"
#include "cli/planning/following.h"
#include "cli/planning/json.h"
#include "cli/planning/plan_text.h"
#include "cli/visit.h"
#include "planner/handover.h"
#include "resources/references.h"
#include "targets/registry.h"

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

}  // namespace

Result<Proposal> Proposal::make(const Arguments& arguments) {
  const std::optional<int> top = TRY(arguments.number("--top", 1));
  const Environment env = current_environment();
  const Home home = TRY(Home::of(env));
  const targets::Context context = TRY(targets::current_context(home));
  auto catalog = std::make_unique<catalog::Catalog>(TRY(load_catalog(context)));
  const spec::TargetRules own = planning_rules(TRY(targets::job_rules(context, home)), *catalog);
  const spec::TargetRules rules = rules_for(arguments.visit(), own, context, home);
  const Planning::Sources sources{.context = context, .home = home, .catalog = catalog.get()};

  spec::JobInput input = TRY(job_input(arguments, env));
  if (!input.file && input.overrides.empty()) {
    return bad_input("no job is given", "name a job file, or give `--model` or `--gpus`");
  }
  TRY(resources::resolve_references(input, context, home));
  if (!input.file && input.command.empty()) input.command = {"true"};
  if (arguments.visit() != nullptr && !arguments.visit()->is_trusted && !gives(input, "where")) {
    input.overrides.push_back({.field = "where", .value = std::string(catalog::every_cloud)});
  }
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
  if (auto doubt = doubt_about_best(*planning, sources)) warnings.push_back(*doubt);
  return Proposal{std::move(catalog), std::move(planning), std::move(warnings), top};
}

std::string Proposal::json() const {
  return plan_json(planning->plan(), planning->job(), warnings, *catalog, top);
}

std::string Proposal::text(Palette palette) const {
  return format_plan(planning->plan(), planning->job(), top.value_or(usual_top), palette);
}

std::optional<Error> Proposal::refusal() const {
  if (!planning->plan().candidates.empty()) return std::nullopt;
  return bad_input("no offer will do", planner::advice_on(planning->plan(), planning->job()))
      .value();
}

}  // namespace muster::cli
