#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/json.h"
#include "cli/remote/commands.h"
#include "cli/selection.h"
#include "cli/text/run_text.h"

namespace muster::cli {
namespace {

Result<fs::path> destination(const std::string& operand) {
  if (operand.empty()) return bad_input("DIR is empty", "name a folder, or `.` for this one");
  std::error_code ignored;
  if (path_exists(operand) && !fs::is_directory(operand, ignored)) {
    return bad_input(fmt::format("`{}` is not a folder", operand));
  }
  return fs::absolute(operand, ignored).lexically_normal();
}

std::string describe(const Fetched& fetched, const api::Run& run) {
  if (fetched.checkpoint) {
    return fmt::format("{} that run {} saved", format_checkpoint(*fetched.checkpoint),
                       fetched.saved_by == run.id ? title_of(run) : printable(fetched.saved_by));
  }
  const std::string nodes = fetched.nodes.size() == 1
                                ? fmt::format("node {}", fetched.nodes.front())
                                : counted(std::ssize(fetched.nodes), "node");
  return fmt::format("the outputs{} of run {} from {}", api::is_final(run.state) ? "" : " so far",
                     title_of(run), fetched.location.empty() ? nodes : printable(fetched.location));
}

Result<int> perform(const Arguments& arguments) {
  const bool wants_checkpoint = arguments.has("--checkpoint");
  if (wants_checkpoint && arguments.has("--node")) {
    return bad_input("give either `--checkpoint` or `--node`, not both",
                     "a checkpoint holds every node's files");
  }
  const fs::path folder = TRY(destination(arguments.operands()[1]));
  api::Client client = TRY(own_client());
  const api::Run run = TRY(find_run(client, arguments.operands()[0]));
  const auto node = TRY(index_in(arguments, "--node", run, run.node_count));

  const bool existed = path_exists(folder);
  const Wanted wanted{wants_checkpoint, node};
  const Result<Fetched> fetched = client.server() != nullptr
                                      ? download(*client.server(), run, wanted, folder)
                                      : retrieve(client, run, wanted, folder);
  if (!fetched) {
    // This removes only an empty folder.
    if (std::error_code ignored; !existed) fs::remove(folder, ignored);
    return Unexpected(fetched.error());
  }
  if (arguments.has("--json")) return report(fetched_json(run.id, folder, *fetched));
  say(fmt::format("Fetched {} into {}\n", describe(*fetched, run),
                  printable(arguments.operands()[1])));
  return exit_status::ok;
}

}  // namespace

Subcommand get_command() {
  return {
      .name = "get",
      .summary = "Fetch a run's outputs, or its checkpoint",
      .details =
          "Outputs are the files that the job wrote in $MUSTER_OUTPUT_DIR. All nodes' are\n"
          "merged, and the lowest node wins where names clash. Files in DIR with the same\n"
          "names are replaced. A live run gives what it has so far.",
      .operands = {run_operand(),
                   {.name = "DIR",
                    .help = "Where to put them; created if need be",
                    .completes = Completes::folders}},
      .flags = {{.name = "--node", .value = "N", .help = "Only this node's outputs"},
                {.name = "--checkpoint", .help = "Fetch the newest checkpoint instead"},
                json_flag("Print what was fetched as JSON")},
      .examples = {{"Fetch a trained model", "muster get llama model"},
                   {"Fetch what one node wrote", "muster get llama traces --node 1"},
                   {"Evaluate a run that is still training",
                    "muster get llama latest --checkpoint"}},
      .perform = perform,
  };
}

}  // namespace muster::cli
