#pragma once

#include "foreign/hardware.h"
#include "foreign/prelude.h"
#include "foreign/variables.h"

/// dstack's tasks, services and fleets. The fields are those of its models in release 0.22.
namespace muster::foreign::dstack {

/// The keys that `read_machines` reads.
inline constexpr std::string_view machine_keys =
    "resources backends regions availability_zones instance_types spot_policy max_price fleets "
    "reservation";
Result<> read_machines(const Field& file, Draft& draft);

/// The two ends of "2..8", "2..", "4" or `{min: 2, max: 8}`. One that is open is absent.
struct Ends {
  std::optional<Field> least, most;
};
Ends ends_of(const Field& range);

/// Unless it is `off`. A bare number is in seconds.
Result<> copy_duration(const Field& map, std::string_view key, Draft::Path path, Draft& draft);

Result<> read_fleet(const Field& file, Draft& draft);
Result<> read_ssh_fleet(const Field& file, Draft& draft);

struct Layout {
  std::string setup;  ///< Shell text that lays the files out.
  std::string entry;  ///< Shell text that leads to the working directory.
};
/// Reads `repos`, `files`, `volumes` and `working_dir`, after `image`.
Result<Layout> read_folders(const Field& file, Draft& draft);

/// Sets `setup` and `run`, after `image` and `gpus`.
Result<> read_commands(const Field& file, const Variables& variables, Draft& draft);

/// Nodes that run the same commands, with ranks from `first_rank` on.
struct Group {
  Field fields;
  int first_rank = 0;
  int nodes = 1;
};
/// A task without `groups` is one.
Result<std::vector<Group>> groups_of(const Field& task);
/// The task with the `nodes`, `resources` and `ports` that its `groups` come to. Muster's nodes are
/// all alike, so groups that differ in their resources are refused.
Result<Field> with_groups_added_up(const Field& task, Draft& draft);
/// `command` with shell text in place of each `${{ groups[G].nodes[N].IP_ADDRESS }}`.
Result<std::string> with_addresses(const Field& command, std::span<const Group> groups);

}  // namespace muster::foreign::dstack
