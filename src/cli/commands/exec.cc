#include <unistd.h>

#include <thread>

#include "cli/commands/commands.h"
#include "cli/remote/commands.h"
#include "cli/resources/pools.h"
#include "cli/selection.h"

namespace muster::cli {
namespace {

/// Lets `exec` follow straight on `run -d`.
Result<api::ShellAccess> await_access(api::Client& client, const api::OpenShell& request) {
  for (;;) {
    auto access = client.call(request);
    if (access || access.error().remedy != Remedy::retry) return access;
    std::this_thread::sleep_for(Millis(20));
  }
}

Result<int> perform(const Arguments& arguments) {
  const bool terminal = is_terminal(STDIN_FILENO) && is_terminal(STDOUT_FILENO);
  if (const auto pool = pool_named_by(arguments.operands().front())) {
    const std::optional<int> slot = TRY(arguments.number("--node"));
    return Unexpected(replace_process(TRY(pool_shell(*pool, slot, arguments.command(), terminal))));
  }
  api::Client client = TRY(own_client());
  const api::Run run = TRY(find_run(client, arguments.operands().front()));
  const int node = TRY(index_in(arguments, "--node", run, run.node_count)).value_or(0);
  const api::OpenShell request{.id = run.id,
                               .node = node,
                               .argv = arguments.command(),
                               .terminal = terminal,
                               .caller_env = current_environment()};
  return Unexpected(replace_process(TRY(await_access(client, request)).command));
}

}  // namespace

Subcommand exec_command() {
  return {
      .name = "exec",
      .summary = "Open a shell, or run a command, inside a live or kept run",
      .details =
          "It has the job's folder, variables and container, and exits with its own status.\n"
          "With pool/NAME in place of RUN, it is on that pool's machine itself.",
      .operands = {run_operand(Completes::live_runs)},
      .command_help = "What to run; default: an interactive shell",
      .flags = {{.name = "--node", .value = "N", .help = "The node to enter; default: 0"}},
      .examples = {{"Look around on node 0", "muster exec llama"},
                   {"See another node's GPUs", "muster exec llama --node 1 -- nvidia-smi"},
                   {"Work on a pool's machine", "muster exec pool/dev"}},
      .perform = perform,
      .at_server = refuse_at_server,
  };
}

}  // namespace muster::cli
