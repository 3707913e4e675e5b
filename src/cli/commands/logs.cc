#include <algorithm>
#include <limits>

#include <fmt/core.h>

#include "cli/commands/commands.h"
#include "cli/logs/follower.h"
#include "cli/resources/services.h"
#include "cli/selection.h"

namespace muster::cli {
namespace {

/// Refuses what could never match. An attempt that is yet to come can be waited for.
Result<api::LogFilter> filter_for(const api::Run& run, const Arguments& arguments) {
  constexpr int unknown = std::numeric_limits<int>::max();
  const bool is_placed = run.ranks_per_node > 0;
  const bool awaits_attempts = arguments.has("--follow") && !api::is_final(run.state);
  const int ranks = is_placed ? run.node_count * run.ranks_per_node : unknown;
  const int attempts = awaits_attempts ? unknown : std::max(run.attempts, 1);

  api::LogFilter filter;
  filter.node = TRY(index_in(arguments, "--node", run, run.node_count));
  filter.rank = TRY(index_in(arguments, "--rank", run, ranks));
  filter.attempt = TRY(index_in(arguments, "--attempt", run, attempts));
  filter.tail = TRY(arguments.number("--tail"));
  if (is_placed && filter.node && filter.rank) {
    const int node = *filter.rank / run.ranks_per_node;
    if (node != filter.node) {
      return bad_input(
          fmt::format("rank {} is on node {}, not node {}", *filter.rank, node, *filter.node),
          "ranks count across all nodes, so `--rank` alone is enough");
    }
  }
  return filter;
}

Result<int> perform(const Arguments& arguments) {
  if (arguments.has("--raw") && arguments.has("--json")) {
    return bad_input("give either `--raw` or `--json`, not both");
  }
  if (const auto service = service_named_by(arguments.operands().front()))
    return print_service_logs(*service, arguments);
  api::Client client = TRY(own_client());
  const api::Run run = TRY(find_run(client, arguments.operands().front()));
  const Follower::Options options{.filter = TRY(filter_for(run, arguments)),
                                  .until_final = arguments.has("--follow"),
                                  .raw = arguments.has("--raw"),
                                  .json = arguments.has("--json")};
  Signals signals = TRY(Signals::hold());
  Display display(signals);
  Follower follower(client, signals, display, run, options);
  const Interruption signal = TRY(follower.follow());
  if (!signal) return exit_status::ok;
  display.lose_patience();
  follower.finish();
  (void)display.flush();
  return exit_status::of_signal(*signal);
}

}  // namespace

Subcommand logs_command() {
  return {
      .name = "logs",
      .summary = "Print a run's output",
      .details =
          "When several processes are shown, each line says whose it is. Ctrl-C only stops\n"
          "the printing. For service/NAME, it prints each replica's last lines.",
      .operands = {run_operand()},
      .flags =
          {{.name = "--follow", .letter = 'f', .help = "Keep printing until the run ends"},
           {.name = "--tail", .letter = 'n', .value = "N", .help = "Start with the last N lines"},
           {.name = "--node", .value = "N", .help = "Only this node, from 0"},
           {.name = "--rank", .value = "R", .help = "Only this process, from 0 across all nodes"},
           {.name = "--attempt", .value = "A", .help = "Only this attempt, from 0"},
           {.name = "--raw", .help = "Print the exact bytes, with no prefixes"},
           json_flag("Print a JSON object for each line")},
      .examples = {{"Pick up a run where it is now", "muster logs -f -n 20 llama"},
                   {"Save exactly what rank 0 wrote", "muster logs llama --rank 0 > rank0.log"}},
      .perform = perform,
  };
}

}  // namespace muster::cli
