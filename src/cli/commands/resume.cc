#include "cli/commands/commands.h"
#include "cli/remote/commands.h"
#include "cli/selection.h"
#include "cli/submission.h"

namespace muster::cli {
namespace {

Result<int> perform(const Arguments& arguments) {
  const Manner manner = TRY(manner_in(arguments));
  api::Client client = TRY(own_client());
  const api::Run run = TRY(find_run(client, arguments.operands().front()));
  const Draft draft = TRY(draft_resumption(run, arguments, client));
  TRY(require_secrets(draft.checked.jobs.front(), draft.checked.context.env));
  say_warnings(draft.checked);
  return launch(client, TRY(confirm_and_prepare(arguments, draft)).front(), manner);
}

}  // namespace

Subcommand resume_command() {
  return {
      .name = "resume",
      .summary = "Continue a run that has ended, from its checkpoint",
      .details =
          "Starts a new run with the same code, image and world size, and follows it as `run`\n"
          "does. Its limits count from zero. Secrets come from your environment again.",
      .operands = {run_operand()},
      .flags = with_flags_for({"where", "limits.budget", "limits.time", "limits.restarts", "keep"},
                              submission_flags()),
      .examples = {{"Go on after the budget ran out", "muster resume llama --budget 500"},
                   {"Go on somewhere else", "muster resume -d llama --where ssh/spare"}},
      .perform = perform,
      .at_server = resume_at_server,
  };
}

}  // namespace muster::cli
