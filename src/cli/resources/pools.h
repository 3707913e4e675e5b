#pragma once

#include <set>

#include "base/home.h"
#include "resources/records.h"

/// What commands that are mostly about runs do for a pool of bare machines.
namespace muster::cli {

/// The NAME of pool/NAME. No run's name has a slash.
std::optional<std::string> pool_named_by(const std::string& operand);

/// Runs `argv`, or else a shell, on the machine in that slot or on the first.
Result<Command> pool_shell(const std::string& name, std::optional<int> slot,
                           std::vector<std::string> argv, bool terminal);

/// Text for `~/.ssh/config`. Machine N is NAME-N, and the first is also NAME.
Result<std::string> pool_ssh_entries(const std::string& name);

/// Gives each such pool's record its `machines`.
void count_machines(resources::RecordMap& records, const Home& home);

/// The leases that are held by pools, and by no run.
Result<std::set<std::string>> leases_of_pools(const Home& home);

}  // namespace muster::cli
