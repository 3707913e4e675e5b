#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/describe.h"
#include "base/time.h"
#include "protocol/policy.h"
#include "spec/model.h"

namespace muster::spec {

/// The machines that the planner has chosen at a place of a cloud. Prices are for one of them.
struct Rental {
  std::string instance_type;
  bool spot = false;
  double usd_per_hour = 0;
  double most_usd_per_hour = 0;  ///< Is more, if the provider must be asked for the price.
  std::string gpu_model;
  int gpus = 0;         ///< That the job uses.
  std::string fabric;   ///< As the catalog has it.
  int gpus_fitted = 0;  ///< That each machine has, and is paid for.
  std::string scheme;   ///< Of the cloud's buckets.

  bool operator==(const Rental&) const = default;
};
MUSTER_FIELDS(Rental, instance_type, spot, usd_per_hour, most_usd_per_hour, gpu_model, gpus, fabric,
              gpus_fitted, scheme)

/// One entry of `where`.
struct Place {
  std::string target;             ///< In lower case.
  std::vector<std::string> path;  ///< What follows the target, split at slashes, as typed.
  std::optional<Rental> rental;

  bool operator==(const Place&) const = default;
};
MUSTER_FIELDS(Place, target, path, rental)

std::string to_string(const Place& place);
/// Whether the place is a cloud's, and `location` is in one of that cloud's buckets.
bool is_in_cloud_of(const Place& place, std::string_view location);
/// Equal for all spellings of a place.
std::string key_of(const Place& place);
/// Also tells apart the machine types of one place.
std::string hardware_key_of(const Place& place);

/// One entry of `gpus`: what each node needs. A count of 0 is `none`.
struct GpuNeed {
  std::string model;  ///< A model's or family's own spelling; empty for `any`.
  int count = 0;

  bool operator==(const GpuNeed&) const = default;
};
MUSTER_FIELDS(GpuNeed, model, count)

/// "A100-80GB:8", "any:1", "none".
std::string to_string(const GpuNeed& need);

/// Shell text or an argument list; never both.
struct Program {
  std::string text;
  std::vector<std::string> argv;
};
MUSTER_FIELDS(Program, text, argv)

enum class Launcher { none, torch, mpi };
MUSTER_VALUES(Launcher, none, torch, mpi)

struct RegistryAuth {
  std::string username;
  std::string password_env;  ///< The caller's variable that holds the password.
};
MUSTER_FIELDS(RegistryAuth, username, password_env)

/// A folder of the host, as a container sees it. `from` is absolute, or starts with "~/" for the
/// node to expand. `to` is absolute, or the same as `from`.
///
/// `from` may instead be nfs://SERVER/PATH or lustre://SERVER/NAME. `to` is then absolute, and
/// needs no container.
struct Mount {
  std::string from;
  std::string to;
  bool read_only = false;
};
MUSTER_FIELDS(Mount, from, to, read_only)

struct Limits {
  int restarts = 0;
  std::optional<double> budget;    ///< In US dollars, for the whole run.
  std::optional<Millis> time;      ///< Running time, summed over attempts.
  std::optional<Millis> deadline;  ///< From submission. It guides choices, and stops nothing.
  std::optional<Millis> idle;      ///< For which all its GPUs may do nothing.
};
MUSTER_FIELDS(Limits, restarts, budget, time, deadline, idle)

enum class Spot { never, always, automatic };
MUSTER_VALUES(Spot, never, always, automatic)

/// What the user has said of an input that Muster cannot see without the network.
struct InputFacts {
  std::int64_t size = 0;  ///< 0 if it is not said.
  std::string region;
};
MUSTER_FIELDS(InputFacts, size, region)

/// How the planner has laid the model out.
struct Arrangement {
  performance::Layout layout;
  int global_batch = 0;
  performance::Precision precision = performance::Precision::bf16;

  bool operator==(const Arrangement&) const = default;
};
MUSTER_FIELDS(Arrangement, layout, global_batch, precision)

/// What the planner tells a controller that is to choose between spot and on-demand places.
struct Pacing {
  Millis work{};  ///< The whole job's running time, at speed 1.
  std::optional<std::int64_t> steps;
  Millis changeover{};                   ///< Until one has been seen.
  std::map<std::string, double> speeds;  ///< By `hardware_key_of`; 1 for the others.
};
MUSTER_FIELDS(Pacing, work, steps, changeover, speeds)

/// What a location in one cloud's bucket does when the run goes to another cloud.
enum class Roaming {
  stays,    ///< The nodes are sent the keys to it.
  returns,  ///< They work on a copy in their own cloud, which is copied back at the end.
  follows,  ///< Likewise, but the copy takes its place. For a location that Muster chose.
};
MUSTER_VALUES(Roaming, stays, returns, follows)

/// What a job file says to one target alone, by key.
using Block = std::map<std::string, std::vector<std::string>>;

/// A job file with flags and defaults applied, and checked. All its text is UTF-8 without NUL, and
/// it holds no secret's value.
struct Job {
  std::string name;
  std::vector<Place> where;  ///< In order of preference; never empty.
  int nodes = 1;
  std::optional<int> most_nodes;            ///< The planner may choose from `nodes` to this many.
  std::vector<GpuNeed> gpus;                ///< In order of preference; never empty.
  bool picks_gpus = false;                  ///< The planner may put any in place of `gpus`.
  std::vector<std::string> instance_types;  ///< Empty for any.
  Spot spot = Spot::never;
  int cpus = 0;             ///< The least that a node must have; 0 for no demand.
  std::int64_t memory = 0;  ///< Likewise, in bytes.
  std::int64_t disk = 0;    ///< Likewise, in free bytes.
  bool require_fabric = false;
  bool preflight = true;

  std::string image;         ///< Empty for the host itself.
  std::string image_digest;  ///< "sha256:...", once it is pinned.
  std::optional<RegistryAuth> registry_auth;
  std::vector<Mount> mounts;
  std::vector<int> ports;

  std::string workdir;  ///< Absolute, on the submitter's machine.
  std::string setup;
  Program run;
  Launcher launcher = Launcher::none;
  protocol::Starter own_starter =
      protocol::Starter::each_node;       ///< Counts if there is no launcher.
  std::optional<int> processes_per_node;  ///< Absent: one per GPU, else 1.
  std::map<std::string, std::string> env;
  std::vector<std::string> secrets;

  /// Each is a location, as `protocol/location.h` has them; empty for a folder of Muster's.
  /// Variables are filled in, apart from `${MUSTER_RUN_ID}`.
  std::string checkpoints;
  std::string outputs;
  Roaming checkpoints_roaming = Roaming::stays;
  Roaming outputs_roaming = Roaming::stays;
  std::vector<protocol::Input> inputs;
  std::map<std::string, InputFacts> input_facts;  ///< By variable.
  protocol::CheckpointPolicy checkpoint_policy;

  std::map<std::string, std::string> labels;
  Limits limits;
  protocol::RecoveryPolicy recovery;
  std::optional<protocol::Profile> profile;
  Millis keep{};  ///< How long the machines are held after the run.

  std::optional<Model> model;
  std::optional<Arrangement> arrangement;
  std::optional<Pacing> pacing;
  std::map<std::string, Block> blocks;  ///< By target.
};
MUSTER_FIELDS(Job, name, where, nodes, gpus, cpus, memory, disk, image, registry_auth, mounts,
              ports, workdir, setup, run, launcher, processes_per_node, env, secrets, checkpoints,
              outputs, inputs, checkpoint_policy, labels, limits, recovery, keep, most_nodes,
              picks_gpus, instance_types, spot, input_facts, model, arrangement, pacing,
              own_starter, require_fabric, preflight, blocks, image_digest, checkpoints_roaming,
              outputs_roaming, profile)

protocol::Starter starter_of(const Job& job);

/// `image`, with its digest in place of its tag if it is pinned.
std::string pinned_image(const Job& job);

/// Equal for jobs that do the same work in a step, wherever they run and however it is laid out.
std::string signature_of(const Job& job);

/// `checkpoints` or `outputs` with `${MUSTER_RUN_ID}` filled in.
std::string folder_for_run(std::string folder, const std::string& run_id);

}  // namespace muster::spec
