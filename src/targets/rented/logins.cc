#include "targets/rented/logins.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "targets/hosts/at_once.h"
#include "targets/hosts/sharing.h"
#include "targets/rented/settings.h"
#include "targets/ssh/client.h"
#include "targets/ssh/config_entry.h"
#include "targets/ssh/probing.h"

namespace muster::targets::rented {
namespace {

using namespace std::chrono_literals;

constexpr const char* root_folder = "/var/lib/muster/root";
constexpr const char* enter_program = "/var/lib/muster/enter";

constexpr const char* machine_text =
#include "machine.sh.inc"
    ;

/// Gives the public half, which is written last.
Result<std::string> make_key(const fs::path& path, const char* type, const Environment& env) {
  const fs::path public_half = path.native() + ".pub";
  if (read_file(public_half).value_or("").empty()) {
    remove_tree(path);
    const Captured made = TRY(capture(
        {.argv = {"ssh-keygen", "-q", "-t", type, "-N", "", "-C", "", "-f", path}, .env = env},
        1min));
    if (!made.status.ok()) return fail(fmt::format("ssh-keygen failed: {}", last_line(made.err)));
    TRY(sync_file(path));
    TRY(sync_file(public_half));
  }
  return std::string(trim(TRY(read_file(public_half))));
}

}  // namespace

std::string boot_script(const BootKeys& keys, const std::string& user, Environment variables,
                        std::string_view text) {
  variables.insert({{"user", user},
                    {"authorized_key", keys.authorized},
                    {"first_host_key", keys.first_host_key},
                    {"first_host_key_public", keys.first_host_key_public}});
  std::string script = "#!/bin/sh\n";
  for (const auto& [name, value] : variables)
    script += fmt::format("{}={}\n", name, shell_quote(value));
  return script.append(machine_text).append(text);
}

Route route_to(const std::string& private_address, const std::string& public_address,
               const Options& options) {
  return {.address = is_reached_from_within(options) ? private_address : public_address,
          .user = user_in(options),
          .jump_host = options.one("jump_host")};
}

Unexpected no_login(std::string_view why, std::string_view need) {
  return fail(
      fmt::format("no login within {} of the launch: {}", format_duration(boot_patience), why),
      fmt::format("port 22 must be open to this machine, and {}", need));
}

Result<BootKeys> Logins::keys_for(const Lease& lease) const {
  const fs::path folder = folder_of(lease);
  TRY(make_private_folder(folder));
  BootKeys keys;
  keys.authorized = TRY(make_key(folder / "key", "ed25519", env_));
  keys.first_host_key_public = TRY(make_key(folder / "first_host_key", "ecdsa", env_));
  keys.first_host_key = TRY(read_file(folder / "first_host_key"));
  return keys;
}

Result<> Logins::introduce(const Lease& lease, const Machine& machine, const Route& route) const {
  const fs::path folder = folder_of(machine);
  TRY(make_private_folder(folder));
  const std::string first_key = TRY(keys_for(lease)).first_host_key_public;
  TRY(write_file_atomically(folder / "known_hosts", fmt::format("{} {}\n", machine.id, first_key)));

  std::string config = fmt::format(
      "HostName {}\nUser {}\nIdentityFile {}\nIdentitiesOnly yes\nIdentityAgent none\n"
      "HostKeyAlias {}\nUserKnownHostsFile {}\nGlobalKnownHostsFile /dev/null\n"
      "StrictHostKeyChecking yes\nCheckHostIP no\nUpdateHostKeys no\n",
      route.address, route.user, ssh::config_path(folder_of(lease) / "key"), machine.id,
      ssh::config_path(folder / "known_hosts"));
  // Unlike ProxyJump, this reads the user's own config.
  if (!route.jump_host.empty()) {
    config += fmt::format("ProxyCommand ssh -oBatchMode=yes -W %h:%p ssh://{}\n", route.jump_host);
  }
  return write_file_atomically(folder / "config", config);
}

Silence Logins::greet(Lease& lease) const {
  std::vector<Machine*> booting;
  for (Machine& machine : lease.machines) {
    if (machine.agent.empty()) booting.push_back(&machine);
  }
  const auto answers =
      hosts::ask_at_once(booting, [&](const Machine* machine) { return move_in(*machine); });
  Silence silence;
  for (std::size_t i = 0; i < booting.size(); ++i) {
    if (answers[i]) {
      booting[i]->agent = answers[i]->agent;
      booting[i]->folder = hosts::node_folder(*answers[i], lease.tags.run_id, booting[i]->serial);
    } else {
      silence.ids.push_back(booting[i]->id);
      silence.why = answers[i].error().what;
    }
  }
  return silence;
}

Result<hosts::Host> Logins::move_in(const Machine& machine) const {
  ssh::PoolHost host = host_of(machine);
  host.folder = root_folder;
  // TCP tries ever less often, so a long wait would notice late that the machine is up.
  if (TRY(read_file(host.config_file)).find("ProxyCommand") == std::string::npos) {
    host.connect_seconds = 4;
  }
  const auto [reached, greeting] =
      TRY(ssh::move_in(host, env_, "cat /etc/ssh/ssh_host_ed25519_key.pub"));
  const std::string_view key = last_line(greeting);
  if (!key.starts_with("ssh-ed25519 ")) return fail(machine.name + " has no Ed25519 host key");
  TRY(write_file_atomically(folder_of(machine) / "known_hosts",
                            fmt::format("{} {}\n", machine.id, key)));
  return reached;
}

Result<std::string> Logins::renew_agent(const Machine& machine) const {
  ssh::PoolHost host = TRY(login_of(machine));
  host.folder = root_folder;
  return TRY(ssh::reach_host(host, env_)).agent;
}

Result<> Logins::run(const Machine& machine, const std::vector<std::string>& argv) const {
  const Captured ran = TRY(capture(ssh::remote_command(TRY(login_of(machine)), env_, argv), 5min));
  if (ran.status.ok()) return {};
  return Unexpected(ssh::explain_failure(machine.name, ran.status, ran.err));
}

Result<Command> Logins::command(const Machine& machine, std::vector<std::string> argv,
                                bool terminal) const {
  argv.insert(argv.begin(), enter_program);
  return ssh::remote_command(TRY(login_of(machine)), env_, argv, terminal);
}

Result<Command> Logins::agent_command(const Machine& machine,
                                      const std::vector<std::string>& arguments,
                                      bool terminal) const {
  std::vector<std::string> argv{machine.agent};
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  return command(machine, std::move(argv), terminal);
}

std::string Logins::address_of(const Machine& machine) const {
  const std::string config = read_file(host_of(machine).config_file).value_or("");
  const std::string first_line = config.substr(0, config.find('\n'));
  return first_line.substr(first_line.find(' ') + 1);
}

Result<> Logins::readdress(const Machine& machine, const std::string& address) const {
  const fs::path file = host_of(machine).config_file;
  const std::string config = TRY(read_file(file));
  return write_file_atomically(file, "HostName " + address + config.substr(config.find('\n')));
}

Result<ssh::PoolHost> Logins::login_of(const Machine& machine) const {
  ssh::PoolHost host = host_of(machine);
  if (path_exists(host.config_file)) return host;
  return fail(fmt::format("{} has been given back", machine.name));
}

ssh::PoolHost Logins::host_of(const Machine& machine) const {
  return {.name = machine.id, .config_file = folder_of(machine) / "config", .label = machine.name};
}

void Logins::forget(const Machine& machine) const {
  if (!machine.id.empty()) remove_tree(folder_of(machine));
}

void Logins::forget(const Lease& lease) const {
  for (const Machine& machine : lease.machines) forget(machine);
  for (const Machine& machine : lease.leaving) forget(machine);
  if (!lease.name.empty()) remove_tree(folder_of(lease));
}

}  // namespace muster::targets::rented
