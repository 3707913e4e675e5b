// The processes that a service leaves on this machine.

#include "cli/commands/commands.h"
#include "resources/hosts/steward.h"
#include "resources/services/expiry.h"

namespace muster::cli {
namespace {

template <Result<> (*Work)(const Home&, const std::string&)>
Result<int> perform(const Arguments& arguments) {
  TRY(Work(TRY(Home::of(current_environment())), arguments.operands().front()));
  return exit_status::ok;
}

}  // namespace

Subcommand steward_command() {
  return {.name = "steward",
          .operands = {{.name = "SERVICE"}},
          .perform = perform<resources::hosts::keep_service>};
}

Subcommand reaper_command() {
  return {.name = "reaper",
          .operands = {{.name = "SERVICE"}},
          .perform = perform<resources::services::reap>};
}

}  // namespace muster::cli
