#include <algorithm>

#include <fmt/core.h>

#include "archive/patch.h"
#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/job_defaults.h"
#include "cli/selection.h"
#include "cli/submission.h"
#include "cli/sweep/launch.h"
#include "cli/text/diagnostic.h"
#include "cli/text/run_text.h"
#include "targets/registry.h"

namespace muster::cli {
namespace {

/// The run whose machines `--on` takes over.
struct Predecessor {
  api::Run run;
  api::Recipe recipe;
};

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

/// Forgetting `--on` leaves a run waiting for the very machines that its predecessor keeps.
void mention_kept_namesake(api::Client& client, const spec::Job& job) {
  const auto live = client.call(api::List{.live_only = true});
  if (!live) return;
  const auto kept = std::ranges::find_if(
      live->runs, [&](const api::Run& run) { return run.kept_until && run.name == job.name; });
  if (kept == live->runs.end()) return;
  say(format_hint(fmt::format("run {} still keeps its machines; `--on {}` would reuse them",
                              title_of(*kept), kept->id),
                  stderr_palette()));
}

/// A job that has places of the user's own too can do without a cloud that is out of reach.
Result<> prepare_clouds(spec::Job& job, const CheckedJob& checked) {
  Result<> prepared = prepare_with_warnings(job, checked.context, checked.home);
  if (prepared || prepared.error().remedy == Remedy::fix_input || job.pacing ||
      std::ranges::all_of(job.where, targets::is_in_cloud)) {
    return prepared;
  }
  prepared.error().what.insert(0, "leaving out the clouds in `where`: ");
  say(format_warning(prepared.error(), stderr_palette()));
  std::erase_if(job.where, targets::is_in_cloud);
  return {};
}

Result<std::vector<api::Submit>> prepare(const CheckedJob& checked, bool fresh) {
  TRY(make_private_folder(checked.home.state));
  const std::string snapshot = TRY(archive::take_snapshot(checked.jobs.front().workdir,
                                                          checked.files, checked.home.snapshots()));
  std::vector<api::Submit> requests;
  requests.reserve(checked.jobs.size());
  for (const spec::Job& job : checked.jobs) {
    requests.push_back({.id = api::new_run_id(),
                        .job = job,
                        .snapshot = snapshot,
                        .context = checked.context,
                        .fresh = fresh,
                        .sweep = checked.sweep});
    TRY(prepare_clouds(requests.back().job, checked));
  }
  return requests;
}

Result<int> perform(const Arguments& arguments) {
  const Manner manner = TRY(manner_in(arguments));
  api::Client client = TRY(own_client());
  const std::optional<Predecessor> predecessor = TRY(predecessor_in(arguments, client));
  std::vector<spec::Override> defaults;
  if (predecessor) defaults = defaults_from(predecessor->run, predecessor->recipe.job);

  const CheckedJob checked = TRY(check_job(arguments, Purpose::run, defaults));
  const spec::Job& job = checked.jobs.front();
  TRY(require_secrets(job, checked.context.env));
  if (arguments.has("--fresh")) TRY(check_fresh_start(job));
  say_warnings(checked);
  if (!predecessor && job.keep > Millis::zero()) mention_kept_namesake(client, job);
  TRY(confirm_spending(arguments, job, checked.sweep, checked.context, checked.home));

  std::vector<api::Submit> requests = TRY(prepare(checked, arguments.has("--fresh")));
  if (checked.sweep) return launch_sweep(client, requests, checked.swept_variables, manner);
  api::Submit& request = requests.front();
  if (predecessor) request.reuse = TRY(reuse_of(*predecessor, request.snapshot, checked.home));
  return launch(client, request, manner);
}

std::vector<Flag> flags() {
  std::vector<Flag> flags = submission_flags();
  flags.push_back({.name = "--on",
                   .value = "RUN",
                   .help = "Reuse the machines that this run has kept",
                   .completes = Completes::kept_runs});
  flags.push_back({.name = "--fresh", .help = "Start from nothing, whatever `checkpoints` holds"});
  return with_job_flags(std::move(flags));
}

}  // namespace

Subcommand run_command() {
  return {
      .name = "run",
      .summary = "Run a job and follow its output",
      .details =
          "Exits with the job's status, or 124 if a limit stopped it. Flags override the file.\n"
          "Ctrl-C cancels the run; closing the terminal leaves it going.",
      .operands = {job_file_operand()},
      .command_help = job_command_help,
      .flags = flags(),
      .examples = {{"Run the job that a file describes", "muster run job.yaml"},
                   {"Rehearse two nodes on this machine, with no file",
                    "muster run --nodes 2 --launcher torch -- python train.py"},
                   {"Start it on your own hosts, and come back later",
                    "muster run -d job.yaml --where ssh/lab --gpus any:8 -e LR=3e-4"},
                   {"Keep the machines when it fails", "muster run job.yaml --debug"},
                   {"Then try the mended code on them", "muster run job.yaml --debug --on llama"},
                   {"Try three learning rates, two at a time",
                    "muster run job.yaml --sweep LR=1e-4,3e-4,1e-3 --max-parallel 2"}},
      .perform = perform,
  };
}

}  // namespace muster::cli
