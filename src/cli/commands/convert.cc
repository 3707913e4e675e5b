#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/text/diagnostic.h"
#include "foreign/foreign.h"
#include "spec/overrides.h"
#include "spec/yaml.h"

namespace muster::cli {
namespace {

Result<int> perform(const Arguments& arguments) {
  spec::JobInput input = TRY(input_without_file(arguments, current_environment()));
  const spec::Source source = TRY(spec::read_source(arguments.operands().front()));
  input.file = source;
  const bool stays = !arguments.has("--job") && foreign::declares_resources(source);
  const auto translation = TRY(foreign::translate(
      input, stays ? foreign::Wanted::whatever_it_declares : foreign::Wanted::job));
  if (!translation) {
    TRY(spec::parse_yaml(source));
    return bad_input(fmt::format("`{}` is no file of SkyPilot, dstack, Azure ML or SageMaker",
                                 printable(source.path)),
                     "if it has only fields that Muster has too, it runs as it is");
  }
  for (const Error& warning : translation->warnings) say(format_warning(warning, stderr_palette()));
  return report(foreign::to_yaml(stays ? translation->tree
                                       : TRY(spec::apply_overrides(translation->tree, input))));
}

}  // namespace

Subcommand convert_command() {
  return {
      .name = "convert",
      .summary = "Print another tool's file as Muster's own",
      .details =
          "Takes a SkyPilot task or service, a dstack task, service or fleet, an Azure ML\n"
          "command job, or the JSON of SageMaker's create-training-job. Save the result\n"
          "beside the file, where its paths start. `run` and `apply` need no conversion.",
      .operands = {{.name = "FILE",
                    .help = "The other tool's file",
                    .completes = Completes::files}},
      .flags = with_flags_for(
          {"name", "where", "gpus", "instance_type", "image", "env", "secrets", "limits.budget"},
          {{.name = "--job", .help = "Make a job of a SkyPilot file that has a `service`"}}),
      .examples = {{"Convert a SkyPilot task", "muster convert task.yaml > job.yaml"},
                   {"Move it to another cloud", "muster convert task.yaml --where aws"}},
      .perform = perform,
  };
}

}  // namespace muster::cli
