#include "cli/commands/commands.h"
#include "cli/resources/changes.h"
#include "cli/resources/hosts.h"
#include "cli/resources/json.h"
#include "cli/resources/text.h"

namespace muster::cli {
namespace {

constexpr int differs = 1;

Result<std::vector<resources::Step>> steps_for(const Arguments& arguments) {
  if (const auto hosts = TRY(DeclaredHosts::in(arguments))) return hosts->steps();
  const Estate estate = TRY(Estate::open(Estate::Use::read));
  const resources::File file = TRY(estate.load(arguments.operands().front(), arguments));
  return plan_to_apply(file, *estate.scene, estate.known, TRY(consent_in(arguments, file)));
}

Result<int> perform(const Arguments& arguments) {
  const std::vector<resources::Step> steps = TRY(steps_for(arguments));
  TRY(print(arguments.has("--json") ? steps_json(steps) : format_steps(steps, stdout_palette())));
  say_refusals(steps);
  return arguments.has("--exit-code") && has_changes(steps) ? differs : exit_status::ok;
}

}  // namespace

Subcommand diff_command() {
  return {
      .name = "diff",
      .summary = "Show what `apply` would change, and what that would cost",
      .details =
          "Asks the providers how things stand, so it also shows what was changed outside\n"
          "Muster. It changes nothing.",
      .operands = {resource_file_operand()},
      .flags = with_translation_flags(
          {{.name = "--exit-code", .help = "Exit with 1 if anything differs"},
           adopt_flag(),
           json_flag("Print the changes as JSON")}),
      .examples = {{"See what a file would make", "muster diff infra.yaml"},
                   {"Fail a build on drift", "muster diff infra.yaml --exit-code"}},
      .perform = perform,
  };
}

}  // namespace muster::cli
