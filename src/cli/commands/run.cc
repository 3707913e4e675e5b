#include <algorithm>

#include <fmt/core.h>

#include "cli/commands/commands.h"
#include "cli/remote/commands.h"
#include "cli/selection.h"
#include "cli/submission.h"
#include "cli/sweep/launch.h"
#include "cli/text/diagnostic.h"
#include "cli/text/run_text.h"

namespace muster::cli {
namespace {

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

Result<int> perform(const Arguments& arguments) {
  const Manner manner = TRY(manner_in(arguments));
  api::Client client = TRY(own_client());
  const Draft draft = TRY(draft_run(arguments, client, Purpose::run));
  const spec::Job& job = draft.checked.jobs.front();
  TRY(require_secrets(job, draft.checked.context.env));
  say_warnings(draft.checked);
  if (!draft.predecessor && job.keep > Millis::zero()) mention_kept_namesake(client, job);

  const std::vector<api::Submit> requests = TRY(confirm_and_prepare(arguments, draft));
  if (draft.checked.sweep)
    return launch_sweep(client, requests, draft.checked.swept_variables, manner);
  return launch(client, requests.front(), manner);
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
      .at_server = run_at_server,
  };
}

}  // namespace muster::cli
