#include "cli/commands/commands.h"
#include "cli/remote/commands.h"
#include "cli/resources/changes.h"
#include "cli/resources/hosts.h"

namespace muster::cli {
namespace {

Result<int> perform(const Arguments& arguments) {
  const Estate estate = TRY(Estate::open(Estate::Use::change));
  if (const auto hosts = TRY(DeclaredHosts::in(arguments))) return hosts->apply(arguments);
  const resources::File file = TRY(estate.load(arguments.operands().front(), arguments));
  const std::vector<resources::Step> steps =
      TRY(plan_to_apply(file, *estate.scene, estate.known, TRY(consent_in(arguments, file))));
  return carry_out(steps, estate, file.path, arguments);
}

}  // namespace

Subcommand apply_command() {
  return {
      .name = "apply",
      .summary = "Make pools, clusters, buckets and images as a file says",
      .details =
          "Shows the changes, asks, makes them, and prints each resource's outputs. What\n"
          "the file no longer declares is deleted. If it is cut off, run it again.",
      .operands = {resource_file_operand()},
      .flags = with_translation_flags({yes_flag(), adopt_flag(), deletion_force_flag(),
                                       json_flag("Print the changes and the outputs as JSON")}),
      .examples = {{"Make what a file declares", "muster apply infra.yaml"},
                   {"Take over a bucket", "muster apply infra.yaml --adopt bucket/corpus"}},
      .perform = perform,
      .at_server = refuse_at_server,
  };
}

}  // namespace muster::cli
