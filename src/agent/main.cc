#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <span>

#include <fmt/core.h>

#include "agent/bridge.h"
#include "agent/daemon.h"
#include "agent/deputy/deputy.h"
#include "agent/deputy/standalone.h"
#include "agent/errands.h"
#include "agent/keeper.h"
#include "agent/launch/shims.h"
#include "agent/leftovers.h"
#include "agent/preparation.h"
#include "agent/probe.h"
#include "agent/relay.h"
#include "agent/resident.h"
#include "agent/shell.h"
#include "archive/tar.h"
#include "base/codec.h"
#include "base/version.h"
#include "protocol/preamble.h"

namespace muster::agent {
namespace {

/// All but the last line must stay: later controllers call the agent of a live run, and earlier
/// exports call a later agent.
constexpr std::string_view usage = R"(muster starts this program on each node; see `muster help`.

  probe ROOT [gpus] [containers]       describe this host
  link FOLDER                          connect stdio to a node's agent, starting it if need be
  reside FOLDER [SIGN | --eager]       keep a node's agent alive, for a scheduler
  join FOLDER                          connect stdio to such an agent
  exec FOLDER terminal|pipes [ARG...]  run a command or a shell where the job runs
  pack FOLDER                          write a folder to stdout as an archive
  courier FOLDER                       connect stdio to a node's transfers
  leftovers ROOT                       list the nodes on this host
  evict FOLDER                         stop a node, and remove all but what its job wrote
  deputy FOLDER MANDATE                stand in for the controller, in a job on a service
  standalone FOLDER MANDATE WORK       the same, in an exported job
  install ROOT                         copy this program there, for an exported job
  bridge FILE                          start a server, and answer a platform's routes for it
  serve | keep | unpack | patch | errand   the agent itself, and its helpers)";

Result<> print(std::string_view text) { return write_all(STDOUT_FILENO, text, "to stdout"); }

Result<> print_data(std::string_view line) {
  return print(fmt::format("{}{}\n", protocol::preamble, line));
}

Result<> probe(const fs::path& root, std::span<const std::string> topics) {
  const ProbeDepth depth{.gpus = std::ranges::count(topics, "gpus") > 0,
                         .containers = std::ranges::count(topics, "containers") > 0};
  return print_data(encode_json(probe_host(root, depth)));
}

Result<> pack(const std::string& folder) {
  TRY(print(protocol::preamble));
  return archive::pack_folder(in_home(folder), STDOUT_FILENO);
}

Result<> run(std::span<const std::string> arguments) {
  if (arguments.size() == 1 && arguments[0] == "--version") {
    return print(fmt::format("muster-agent {}\n", version()));
  }
  if (arguments.size() < 2) return bad_input(std::string(usage));
  const std::string& verb = arguments[0];
  const NodeFolder folder(arguments[1]);
  const auto rest = arguments.subspan(2);
  const bool is_eager = !rest.empty() && rest[0] == eager_flag;

  if (verb == "probe") return probe(folder.path(), rest);
  if (verb == "link") return relay_to_agent(folder);
  if (verb == "join") return relay_to_resident(folder);
  if (verb == "reside") {
    const bool has_sign = !rest.empty() && !is_eager;
    return reside(folder, has_sign ? std::optional<fs::path>(rest[0]) : std::nullopt, is_eager);
  }
  if (verb == "pack") return pack(arguments[1]);
  if (verb == "serve") return serve_node(folder, is_eager);
  if (verb == "courier") return relay_courier(folder);
  if (verb == "leftovers") return print_data(list_leftovers(folder.path()));
  if (verb == "evict") return evict(folder);
  if (verb == "deputy" && !rest.empty()) return act_as_deputy(folder, rest[0]);
  if (verb == "standalone" && rest.size() == 2) return stand_alone(folder, rest[0], rest[1]);
  if (verb == "bridge") return bridge(folder.path());
  if (verb == "install") return install_into(folder.path());
  if (verb == "errand") return perform_errand(arguments[1] == "linked");
  if ((verb == "unpack" || verb == "patch") && !rest.empty()) {
    return unpack_work(folder, rest[0], verb == "patch");
  }
  if (verb == "keep") return keep_processes(folder);
  if (verb == "exec" && !rest.empty()) {
    return Unexpected(become_shell(folder, {.argv = {rest.begin() + 1, rest.end()},
                                            .terminal = rest[0] == "terminal",
                                            .in_container = rest[0] == "container"}));
  }
  return bad_input(std::string(usage));
}

}  // namespace
}  // namespace muster::agent

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (const auto status = muster::agent::run_as_shim(argv[0], arguments)) return *status;
  const auto result = muster::agent::run(arguments);
  if (result) return 0;
  std::ignore = muster::write_all(STDERR_FILENO, to_string(result.error()) + "\n", "to stderr");
  return result.error().remedy == muster::Remedy::fix_input ? 2 : muster::protocol::agent_failed;
}
