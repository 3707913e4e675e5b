#pragma once

#include <string>

#include "targets/hosts/host.h"
#include "targets/lease.h"
#include "targets/options.h"
#include "targets/ssh/pools.h"

namespace muster::targets::rented {

// What `machine.sh` leaves on a machine.
inline constexpr const char* notice_sign = "/var/lib/muster/signs/notice";
inline constexpr const char* done_sign = "/var/lib/muster/signs/done";
inline constexpr const char* idle_sign = "/var/lib/muster/signs/idle";
/// In a node's folder on a pool's machine: all that the node had to say is stored.
inline constexpr const char* parting_sign = "/agent/parted";

/// How long after its launch a machine may take to let us in, and how often it is tried.
inline constexpr Millis boot_patience = std::chrono::minutes(20);
inline constexpr Millis knocking_pause{150};

/// For a machine's boot script to install.
struct BootKeys {
  std::string authorized;  ///< The public half of the lease's own key.
  /// An ECDSA host key. Whoever can read the boot script has it, so it is trusted for one
  /// connection only, which fetches the Ed25519 key that the machine made for itself.
  std::string first_host_key;
  std::string first_host_key_public;
};

/// Sets `variables`, defines the functions of `machine.sh`, and then goes on with the cloud's
/// `text`.
std::string boot_script(const BootKeys& keys, const std::string& user, Environment variables,
                        std::string_view text);

/// The machines that have not let us in yet.
struct Silence {
  std::vector<std::string> ids;
  std::string why;
};

struct Route {
  std::string address;
  std::string user;
  std::string jump_host;  ///< As the user's own ssh knows it; empty for none.
};
Route route_to(const std::string& private_address, const std::string& public_address,
               const Options& options);

/// For machines that are still silent after `boot_patience`. `need` is what else they must do.
Unexpected no_login(std::string_view why, std::string_view need);

/// The keys and settings with which this machine reaches rented ones. Each call may be repeated.
class Logins {
 public:
  Logins(fs::path folder, const Environment& env) : folder_(std::move(folder)), env_(env) {}

  Result<BootKeys> keys_for(const Lease& lease) const;
  Result<> introduce(const Lease& lease, const Machine& machine, const Route& route) const;
  /// Blocks. Pins the own host key of each machine that has no agent yet, and puts the agent there.
  /// A machine is silent until its boot script has ended.
  Silence greet(Lease& lease) const;

  /// Blocks. Gives the path of this build's agent, which is put there if need be.
  Result<std::string> renew_agent(const Machine& machine) const;
  /// Blocks. For a short command.
  Result<> run(const Machine& machine, const std::vector<std::string>& argv) const;

  /// These run in the image's own environment for PyTorch, if there is one.
  Result<Command> command(const Machine& machine, std::vector<std::string> argv,
                          bool terminal) const;
  Result<Command> agent_command(const Machine& machine, const std::vector<std::string>& arguments,
                                bool terminal) const;
  /// Fails for a machine that has been given back.
  Result<ssh::PoolHost> login_of(const Machine& machine) const;
  /// That at which it is reached. Empty if it has been given back.
  std::string address_of(const Machine& machine) const;
  /// For one that has been stopped and started. Its host key stays pinned.
  Result<> readdress(const Machine& machine, const std::string& address) const;
  const Environment& env() const { return env_; }
  ssh::PoolHost host_of(const Machine& machine) const;
  /// For whatever else is kept here of the machine.
  fs::path folder_of(const Machine& machine) const { return folder_ / "machines" / machine.id; }

  void forget(const Machine& machine) const;
  void forget(const Lease& lease) const;

 private:
  Result<hosts::Host> move_in(const Machine& machine) const;
  fs::path folder_of(const Lease& lease) const { return folder_ / "leases" / lease.name; }

  fs::path folder_;
  const Environment& env_;
};

}  // namespace muster::targets::rented
