#include "cli/resources/pools.h"

#include <fmt/core.h>

#include "base/text.h"
#include "cli/text/diagnostic.h"
#include "targets/pool/upkeep.h"

namespace muster::cli {
namespace {

using targets::pool::Member;
using targets::pool::Pool;
using targets::pool::State;

constexpr std::string_view prefix = "pool/";

Result<std::unique_ptr<Pool>> open_pool(const std::string& name) {
  const Environment env = current_environment();
  const Home home = TRY(Home::of(env));
  const std::vector<std::string> names = Pool::names(home);
  if (std::ranges::count(names, name) > 0) return std::make_unique<Pool>(name, env, home);
  return bad_input(fmt::format("there is no pool of bare machines called `{}`", printable(name)),
                   did_you_mean(name, names, "`muster ps --resources` lists what there is"));
}

}  // namespace

std::optional<std::string> pool_named_by(const std::string& operand) {
  const std::string key = to_lower(operand);
  return key.starts_with(prefix) ? std::optional(key.substr(prefix.size())) : std::nullopt;
}

Result<Command> pool_shell(const std::string& name, std::optional<int> slot,
                           std::vector<std::string> argv, bool terminal) {
  const std::unique_ptr<Pool> pool = TRY(open_pool(name));
  const targets::Machine machine = TRY(machine_to_enter(*pool, slot));
  if (argv.empty()) argv = {"bash"};
  return TRY(pool->service(TRY(pool->read())))
      .fleet->logins()
      .command(machine, std::move(argv), terminal);
}

Result<std::string> pool_ssh_entries(const std::string& name) {
  const std::unique_ptr<Pool> pool = TRY(open_pool(name));
  const targets::Machine first = TRY(machine_to_enter(*pool, std::nullopt));
  const State state = TRY(pool->read());
  const auto target = TRY(pool->service(state)).target;
  std::vector<std::string> entries;
  for (const Member& member : state.members) {
    if (!state.has_booted(member)) continue;
    std::vector<std::string> aliases{pool->slot_name(member.slot)};
    if (member.serial == first.serial) aliases.insert(aliases.begin(), name);
    entries.emplace_back(trim(TRY(target->ssh_config(state.machine_of(member), aliases))));
  }
  return join(entries, "\n\n") + "\n";
}

void count_machines(resources::RecordMap& records, const Home& home) {
  for (auto& [key, record] : records) {
    if (!key.starts_with(prefix)) continue;
    const std::optional<State> state =
        Pool(record.resource.name, {}, home).find().value_or(std::nullopt);
    if (!state) continue;
    record.machines = static_cast<int>(std::ranges::count_if(
        state->members, [&](const Member& each) { return state->may_exist(each, wall_time()); }));
  }
}

Result<std::set<std::string>> leases_of_pools(const Home& home) {
  std::set<std::string> leases;
  for (const std::string& name : Pool::names(home)) {
    if (const std::optional<State> state = TRY(Pool(name, {}, home).find()))
      leases.insert(state->lease.name);
  }
  return leases;
}

}  // namespace muster::cli
