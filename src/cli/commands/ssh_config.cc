#include <algorithm>

#include <fmt/core.h>

#include "cli/commands/commands.h"
#include "cli/remote/commands.h"
#include "cli/resources/pools.h"
#include "cli/selection.h"
#include "cli/ssh_entries.h"
#include "cli/text/run_text.h"
#include "targets/registry.h"
#include "targets/target.h"

namespace muster::cli {
namespace {

Result<targets::Lease> lease_of(api::Client& client, const api::Run& run) {
  const api::Holdings holdings = TRY(client.call(api::ListHoldings{}));
  const auto holding = std::ranges::find(holdings.held, run.id, &api::Holding::run_id);
  if (holding != holdings.held.end() && !holding->lease.machines.empty()) return holding->lease;
  if (api::is_final(run.state)) {
    return fail(fmt::format("run {} has ended, and keeps no machines", title_of(run)),
                "`--keep 30m` makes a run keep them");
  }
  return fail(fmt::format("run {} has no machines yet", title_of(run)),
              "`muster show` says what it is waiting for");
}

Result<int> perform(const Arguments& arguments) {
  if (const auto pool = pool_named_by(arguments.operands().front()))
    return report(TRY(pool_ssh_entries(*pool)));
  const Home home = TRY(Home::of(current_environment()));
  const targets::Context context = TRY(targets::current_context(home));
  api::Client client(home);
  const api::Run run = TRY(find_run(client, arguments.operands().front(), Prefer::live));
  const targets::Lease lease = TRY(lease_of(client, run));
  const auto target = TRY(targets::open_target(lease.place, context, home));
  const auto entry_of = std::bind_front(&targets::Target::ssh_config, target);
  return report(TRY(ssh_entries(run, lease.machines, entry_of)));
}

}  // namespace

Subcommand ssh_config_command() {
  return {
      .name = "ssh-config",
      .summary = "Print SSH settings that let editors and rsync reach a run's machines",
      .details =
          "Node N is NAME-N and ID-N, and node 0 is also NAME and ID. These lead to the host,\n"
          "not into the job's container. pool/NAME in place of RUN gives that pool's machines.",
      .operands = {{.name = "RUN",
                    .help = "An id, the start of one, or a name that only one live run has",
                    .completes = Completes::live_runs}},
      .examples = {{"With `Include muster.conf` at the top of ~/.ssh/config",
                    "muster ssh-config llama > ~/.ssh/muster.conf && ssh llama-1"}},
      .perform = perform,
      .at_server = refuse_at_server,
  };
}

}  // namespace muster::cli
