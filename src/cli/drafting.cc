#include "cli/drafting.h"

#include <algorithm>

#include <fmt/core.h>

#include "archive/patch.h"
#include "cli/job_defaults.h"
#include "cli/planning/following.h"
#include "cli/resumption.h"
#include "cli/selection.h"
#include "cli/submission.h"
#include "cli/text/run_text.h"
#include "targets/registry.h"

namespace muster::cli {
namespace {

Result<std::optional<Predecessor>> predecessor_in(const Arguments& arguments, api::Client& client) {
  const auto reference = arguments.value("--on");
  if (!reference) return std::nullopt;
  if (arguments.has("--sweep")) {
    return bad_input("give either `--on` or `--sweep`, not both",
                     "kept machines pass to one run at a time");
  }
  api::Run run = TRY(find_run(client, *reference, Prefer::kept));
  if (api::is_final(run.state) && !run.kept_until) {
    return bad_input(fmt::format("run {} keeps no machines", title_of(run)),
                     "`muster ps` lists the runs that do, and `--keep 30m` makes a run keep them");
  }
  api::Recipe recipe = TRY(client.call(api::Recall{.id = run.id}));
  return Predecessor{std::move(run), std::move(recipe)};
}

Result<api::Reuse> reuse_of(const Predecessor& predecessor, const std::string& snapshot,
                            const Home& home) {
  api::Reuse reuse{.run_id = predecessor.run.id};
  if (snapshot != predecessor.recipe.snapshot) {
    reuse.patch = TRY(archive::make_patch(predecessor.recipe.snapshot, snapshot, home.snapshots()));
  }
  return reuse;
}

Result<api::Recipe> recall(api::Client& client, const api::Run& run, const Home& home) {
  if (!api::is_final(run.state)) {
    return bad_input(
        fmt::format("run {} is still {}", title_of(run), name_of(run.state)),
        fmt::format("`muster extend {0}` raises its limits, and `muster cancel {0}` stops it",
                    run.id));
  }
  api::Recipe recipe = TRY(client.call(api::Recall{.id = run.id}));
  if (touch(home.snapshots() / recipe.snapshot)) return recipe;
  return fail(fmt::format("the code of run {} is no longer stored", title_of(run)),
              fmt::format("`muster run` with `--checkpoints {}` continues with the code you have",
                          recipe.job.checkpoints));
}

/// A job that has places of the user's own too can do without a cloud that is out of reach.
Result<> prepare_clouds(spec::Job& job, const CheckedJob& checked, std::vector<Error>& warnings) {
  Result<std::vector<Error>> prepared = targets::prepare(job, checked.context, checked.home);
  if (prepared) {
    std::ranges::move(*prepared, std::back_inserter(warnings));
    return {};
  }
  if (prepared.error().remedy == Remedy::fix_input || job.pacing ||
      std::ranges::all_of(job.where, targets::is_in_cloud)) {
    return Unexpected(prepared.error());
  }
  warnings.emplace_back(prepared.error()).what.insert(0, "leaving out the clouds in `where`: ");
  std::erase_if(job.where, targets::is_in_cloud);
  return {};
}

}  // namespace

Result<Draft> draft_run(const Arguments& arguments, api::Client& client, Purpose purpose) {
  Draft draft{.fresh = arguments.has("--fresh")};
  draft.predecessor = TRY(predecessor_in(arguments, client));
  draft.takes_machines = draft.predecessor.has_value();
  std::vector<spec::Override> defaults;
  if (draft.predecessor)
    defaults = defaults_from(draft.predecessor->run, draft.predecessor->recipe.job);
  draft.checked = TRY(check_job(arguments, purpose, defaults));
  if (draft.fresh) TRY(check_fresh_start(draft.checked.jobs.front()));
  return draft;
}

Result<Draft> draft_resumption(const api::Run& run, const Arguments& arguments,
                               api::Client& client) {
  const Home home = TRY(Home::of(current_environment()));
  const targets::Context context = TRY(targets::current_context(home));
  const spec::TargetRules rules = TRY(targets::job_rules(context, home));
  const api::Recipe recipe = TRY(recall(client, run, home));

  spec::Job job = TRY(resumed_job(run, recipe.job, overrides_in(arguments), rules));
  TRY(choose_rentals(job, context, home));
  TRY(targets::check_places(job, context, home));
  TRY(targets::apply_default_limits(job, context, home));
  Draft draft{
      .checked = {.home = home, .context = context, .jobs = {job}},
      .predecessor = Predecessor{run, recipe},
      // Otherwise it could be left waiting for the very machines that its predecessor keeps.
      .takes_machines = run.kept_until && !arguments.has("--where"),
      .takes_code = true,
      .takes_budget = !arguments.has("--budget")};
  if (const auto doubt = doubt_about_checkpoints(run, job)) draft.checked.warnings = {*doubt};
  return draft;
}

Result<std::vector<api::Submit>> requests_for(const Draft& draft, std::vector<Error>& warnings) {
  const CheckedJob& checked = draft.checked;
  TRY(make_private_folder(checked.home.state));
  const std::string snapshot =
      draft.takes_code ? draft.predecessor->recipe.snapshot
                       : TRY(archive::take_snapshot(checked.jobs.front().workdir, checked.files,
                                                    checked.home.snapshots()));
  std::vector<api::Submit> requests;
  requests.reserve(checked.jobs.size());
  for (const spec::Job& job : checked.jobs) {
    requests.push_back({.id = api::new_run_id(),
                        .job = job,
                        .snapshot = snapshot,
                        .context = checked.context,
                        .fresh = draft.fresh,
                        .sweep = checked.sweep});
    TRY(prepare_clouds(requests.back().job, checked, warnings));
  }
  if (draft.takes_machines)
    requests.front().reuse = TRY(reuse_of(*draft.predecessor, snapshot, checked.home));
  return requests;
}

}  // namespace muster::cli
