#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/planning/proposal.h"
#include "cli/planning/requests.h"
#include "cli/remote/commands.h"
#include "cli/resources/services.h"
#include "cli/text/diagnostic.h"
#include "targets/registry.h"
#include "targets/target.h"

namespace muster::cli {
namespace {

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
  const Proposal proposal = TRY(Proposal::make(arguments));
  if (arguments.has("--json")) {
    TRY(print(proposal.json()));
  } else {
    TRY(print(proposal.text(stdout_palette())));
    for (const Error& warning : proposal.warnings) say(format_warning(warning, stderr_palette()));
  }
  if (const auto refusal = proposal.refusal()) return Unexpected(*refusal);
  return exit_status::ok;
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
      .at_server = plan_at_server,
  };
}

}  // namespace muster::cli
