#include "cli/commands/commands.h"
#include "cli/json.h"
#include "cli/resources/services.h"
#include "cli/selection.h"
#include "cli/text/run_details.h"
#include "cli/watching/text.h"

namespace muster::cli {
namespace {

Result<int> perform(const Arguments& arguments) {
  if (const auto service = service_named_by(arguments.operands().front()))
    return show_service(*service, arguments);
  api::Client client = TRY(own_client());
  const api::Run run = TRY(find_run(client, arguments.operands().front()));
  if (arguments.has("--json")) return report(run_json(run));
  const Insight insight = Insight::of(TRY(client.call(api::Measure{.id = run.id})));
  return report(format_details(run, wall_time(), stdout_palette()) +
                format_advice(insight, run, stdout_palette()));
}

}  // namespace

Subcommand show_command() {
  return {
      .name = "show",
      .summary = "Show a run's state, progress, limits and timeline",
      .details = "For service/NAME, it shows the URL, and each version's traffic and replicas.",
      .operands = {run_operand()},
      .flags = {json_flag("Print the run as JSON")},
      .examples = {{"Show the newest run with this name", "muster show llama"},
                   {"Tell why a run ended", "muster show k3f9 --json | jq -r .reason"}},
      .perform = perform,
  };
}

}  // namespace muster::cli
