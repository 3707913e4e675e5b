#include "cli/dispatch.h"

#include <fmt/core.h>

#include "api/login.h"
#include "base/version.h"
#include "cli/commands/commands.h"
#include "cli/help.h"
#include "cli/text/diagnostic.h"

namespace muster::cli {
namespace {

Result<int> perform(std::span<const std::string> words) {
  if (words.empty()) {
    say(format_overview(all_commands(), stderr_palette()));
    return exit_status::bad_input;
  }
  const std::string& first = words.front();
  if (first == "--version") return report(fmt::format("muster {}\n", version()));

  const bool wants_help = first == "--help" || first == "-h";
  const Subcommand& subcommand = *TRY(find_subcommand(all_commands(), wants_help ? "help" : first));
  const Arguments arguments = TRY(Arguments::parse(subcommand, words.subspan(1)));
  if (arguments.has("--help")) return report(format_help(subcommand, stdout_palette()));
  if (subcommand.at_server != nullptr) {
    if (const auto login = TRY(api::Login::of(current_environment())))
      return subcommand.at_server(arguments, *login);
  }
  return subcommand.perform(arguments);
}

}  // namespace

int dispatch(std::span<const std::string> words) {
  const Result<int> status = perform(words);
  if (status) return *status;
  say(format_error(status.error(), stderr_palette()));
  return exit_status::of_error(status.error());
}

}  // namespace muster::cli
