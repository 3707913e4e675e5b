#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/describe.h"
#include "base/process.h"
#include "protocol/location.h"
#include "protocol/policy.h"
#include "protocol/tags.h"
#include "protocol/tally.h"

namespace muster::protocol {

struct Peer {
  std::string host;     ///< For messages.
  std::string address;  ///< Numeric.
};
MUSTER_FIELDS(Peer, host, address)

/// `from` is a folder of the host, or the URI of a network file system.
struct Mount {
  std::string from;
  std::string to;
  bool read_only = false;

  bool is_share() const { return !is_in_place(from); }
};
MUSTER_FIELDS(Mount, from, to, read_only)

struct Image {
  std::string name;
  std::string username;  ///< Empty if the registry needs no login.
  std::string password;
  std::string password_command;  ///< Shell text that prints it, on a node that can get its own.
};
MUSTER_FIELDS(Image, name, username, password, password_command)

/// Where a run's checkpoints or outputs go. With neither, they stay in a folder of the agent's.
struct Destination {
  std::string in_place;  ///< The job writes there itself.
  std::string store;     ///< They are copied there; as `storage::Access::location`.
};
MUSTER_FIELDS(Destination, in_place, store)

/// Turns the work folder that a kept node has into the new run's.
struct Patch {
  std::string from;  ///< The snapshot that it applies to.
  std::string name;  ///< Empty if nothing has changed.
};
MUSTER_FIELDS(Patch, from, name)

/// How a machine that bills gives itself up, when its part is over and no controller is there.
struct Farewell {
  std::string store;  ///< Where its journal goes first.
  std::string sign;   ///< A file to make then, which the machine takes as leave to power off.
};
MUSTER_FIELDS(Farewell, store, sign)

/// What a job needs of its host in order to use a fast network, beyond any RDMA ports.
struct FabricKit {
  std::string script;  ///< A file for `sh` that sets variables. It is read where the job runs.
  std::vector<std::string> folders;  ///< A container sees these, and `script`, at the same paths.
  std::vector<std::string> devices;  ///< It is given those that exist.
};
MUSTER_FIELDS(FabricKit, script, folders, devices)

/// All that one node needs to prepare for its part in a run. It holds secrets, so the agent keeps
/// it in memory only. A path may start with "~/".
struct Assignment {
  std::string run_id;
  Tags tags;
  int node = 0;
  int attempt = 0;          ///< The first that it may take part in.
  std::vector<Peer> peers;  ///< Every node in rank order, this one too, until a formation says.
  std::string gang_key;     ///< Proves to the other agents that this one belongs to the run.
  std::vector<int> gpus;    ///< Indexes as `nvidia-smi` gives them.
  std::string notice;       ///< Shell text that succeeds once the machine is to be taken away.

  std::string snapshot;  ///< The file name of the work folder's archive.
  std::optional<Patch> patch;
  std::optional<Image> image;
  std::vector<Mount> mounts;
  std::vector<Input> inputs;  ///< One `from` a path is used in place.
  Destination checkpoints;
  Destination outputs;
  CheckpointPolicy checkpoint_policy;
  bool fresh = false;  ///< The first attempt starts from no checkpoint.
  Environment storage_env;

  std::string setup;
  std::string run_text;  ///< Shell text, unless there is a `run_argv`.
  std::vector<std::string> run_argv;
  int processes_per_node = 1;
  Starter starter = Starter::each_node;
  Environment env;
  Environment secrets;
  RecoveryPolicy recovery;
  std::optional<Millis> idle_limit;
  std::optional<Profile> profile;
  bool preflight = false;
  int fabric_ports = 0;  ///< How many active RDMA ports each node should have, at least.
  bool requires_fabric = false;
  std::optional<FabricKit> fabric_kit;
  std::optional<Farewell> farewell;

  int ranks_per_node() const { return tells_ranks_apart(starter) ? processes_per_node : 1; }
  int node_count() const { return static_cast<int>(peers.size()); }
  bool expects_fabric() const { return fabric_ports > 0 || fabric_kit; }
  int rank_count() const { return node_count() * ranks_per_node(); }
  std::string name_of_node(int rank) const;
};
MUSTER_FIELDS(Assignment, run_id, tags, node, attempt, peers, gang_key, gpus, notice, snapshot,
              patch, image, mounts, inputs, checkpoints, outputs, checkpoint_policy, fresh,
              storage_env, setup, run_text, run_argv, processes_per_node, starter, env, secrets,
              recovery, preflight, fabric_ports, requires_fabric, farewell, fabric_kit, idle_limit,
              profile)

/// One set of nodes that works as a gang, through any number of attempts. When one of them is lost,
/// the controller makes the next.
struct Formation {
  int number = 0;  ///< From 1. Nodes of different formations do not admit each other.
  std::vector<Peer> peers;
  Tally tally;
  bool store_is_new = false;  ///< No one has written checkpoints there, so it need not be asked.
};
MUSTER_FIELDS(Formation, number, peers, tally, store_is_new)

/// What the limits leave. It holds spans and not instants, so that no two clocks need agree.
struct Allowance {
  int restarts = 0;
  std::optional<Millis> running;  ///< For all attempts of the present formation.
  std::optional<Millis> holding;  ///< From now until the budget is spent.
  Millis warning{};               ///< How long before either ends the job is asked to save.
  Millis keep{};                  ///< From the job's end or, if that is past, from now.
};
MUSTER_FIELDS(Allowance, restarts, running, holding, warning, keep)

/// "node 1 (gpu-b)"
std::string node_name(int node, std::string_view host);

}  // namespace muster::protocol
