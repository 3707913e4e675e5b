#include "targets/pool/state.h"

#include <algorithm>
#include <ranges>

#include "base/lists.h"
#include "protocol/location.h"

namespace muster::targets::pool {
namespace {

using namespace std::chrono_literals;

/// Then signatures are renewed, and what only ended runs needed is taken back.
constexpr Millis grant_life = 1h;

template <class Items, class Value, class Key>
const Items::value_type* find_in(const Items& items, const Value& value, Key key) {
  const auto found = std::ranges::find(items, value, key);
  return found == items.end() ? nullptr : &*found;
}

bool awaits(const Claim& claim, int slot) {
  return !claim.refusal && std::ranges::count(claim.awaited, slot) > 0;
}

}  // namespace

const Member* State::member_in(int slot) const { return find_in(members, slot, &Member::slot); }

const Member* State::member_with(const std::string& machine_id) const {
  if (machine_id.empty()) return nullptr;
  return find_in(members, machine_id, [this](const Member& each) { return machine_of(each).id; });
}

const Claim* State::claim(const std::string& id) const { return find_in(claims, id, &Claim::id); }

const Machine& State::machine_of(const Member& member) const {
  return *std::ranges::find(lease.machines, member.serial, &Machine::serial);
}

void State::amend(const Member& member, const std::function<void(Member&)>& change) {
  const auto found = std::ranges::find(members, member.serial, &Member::serial);
  if (found != members.end()) change(*found);
}

bool State::is_ordering() const { return std::ranges::count(lease.machines, "", &Machine::id) > 0; }

std::string State::idle_of(const Member& member) const {
  return stands(member) ? "never" : std::to_string(terms.idle / 1s);
}

bool State::is_warm(const Member& member, const std::string& agent_digest, Instant now) const {
  return member.told == idle_of(member) && member.agent_digest == agent_digest &&
         !member.is_retired && (stands(member) || now < member.used_at + terms.idle / 2);
}

bool State::may_exist(const Member& member, Instant now) const {
  const auto has_it = [&](const Claim& each) {
    return std::ranges::count(each.slots, member.slot) > 0;
  };
  return stands(member) || now < member.used_at + terms.idle || std::ranges::any_of(claims, has_it);
}

bool State::is_granted(const Reach& reach, Instant now) const {
  return now < granted_at + grant_life &&
         (reach == Reach{} || std::ranges::count(granted, reach) > 0);
}

bool State::is_served(const Claim& claim, const std::string& agent_digest, Instant now) const {
  const auto has_warm_machine = [&](int slot) {
    const Member* member = member_in(slot);
    return member != nullptr && is_warm(*member, agent_digest, now);
  };
  return phase == Phase::open && !claim.refusal && is_granted(claim.reach, now) &&
         (claim.reach == Reach{} || now >= spread_at) &&
         std::ranges::all_of(claim.awaited, has_warm_machine);
}

bool State::is_unwanted(const Member& member) const {
  const auto awaits_it = [&](const Claim& each) { return awaits(each, member.slot); };
  return member.is_retired || (!has_booted(member) && std::ranges::none_of(claims, awaits_it));
}

std::vector<int> State::vacancies() const {
  std::vector<int> slots;
  for (const Claim& each : claims) {
    for (const int slot : each.awaited) {
      if (!each.refusal && member_in(slot) == nullptr) add_once(slots, slot);
    }
  }
  return slots;
}

int State::live_runs() const {
  return static_cast<int>(claims.size()) - (claim(upkeep_claim) != nullptr ? 1 : 0);
}

void State::stake(Claim claim) {
  const auto held = std::ranges::find(claims, claim.id, &Claim::id);
  if (held == claims.end()) return claims.push_back(std::move(claim));
  claim.refusal = held->refusal;
  *held = std::move(claim);
}

void State::withdraw(const std::string& id) {
  std::erase_if(claims, [&](const Claim& each) { return each.id == id; });
}

void State::order(const std::vector<int>& slots) {
  for (const int slot : slots) {
    members.push_back({.slot = slot, .serial = next_serial});
    lease.machines.push_back({.serial = next_serial++});
  }
}

std::vector<Machine> State::drop(const std::function<bool(const Member&)>& is_doomed) {
  if (std::ranges::none_of(members, is_doomed)) return {};
  std::vector<Machine> dropped;
  for (const Member& each : members) {
    if (is_doomed(each) || machine_of(each).id.empty()) dropped.push_back(machine_of(each));
  }
  const auto is_dropped = [&](const auto& each) {
    return std::ranges::count(dropped, each.serial, &Machine::serial) > 0;
  };
  std::erase_if(members, is_dropped);
  std::erase_if(lease.machines, is_dropped);
  must_cull = true;
  return dropped;
}

std::vector<Machine> State::take_refusal(const Error& why) {
  // A service looks after machines that are booting only once it has granted all.
  const bool was_ordering = is_ordering();
  const auto has_failed = [&](const Member& each) {
    return was_ordering ? machine_of(each).id.empty() : !has_booted(each);
  };
  for (Claim& each : std::views::reverse(claims)) {
    const auto is_missed = [&](const Member& member) {
      return has_failed(member) && awaits(each, member.slot);
    };
    if (std::ranges::none_of(members, is_missed)) continue;
    each.refusal = why;
    if (was_ordering && why.remedy == Remedy::try_elsewhere) break;
  }
  return drop(has_failed);
}

spec::Job State::own_job() const {
  spec::Job job{.where = {shape.place},
                .nodes = shape.links_machines ? 2 : 1,
                .spot = shape.place.rental->spot ? spec::Spot::always : spec::Spot::never,
                .disk = shape.disk};
  if (!bucket.empty()) job.checkpoints = job.outputs = bucket + "/runs";
  job.blocks[shape.place.target] = shape.options;
  return job;
}

std::vector<spec::Job> State::jobs_with(const std::vector<Reach>& reaches) const {
  std::vector<spec::Job> jobs{own_job()};
  for (const Reach& reach : reaches) {
    spec::Job job{.image = reach.image, .checkpoints = reach.checkpoints, .outputs = reach.outputs};
    for (const std::string& from : reach.inputs) job.inputs.push_back({.from = from});
    jobs.push_back(std::move(job));
  }
  return jobs;
}

Reach State::reach_of(const spec::Job& job) const {
  const auto widened = [this](std::string location) {
    if (const std::size_t run = location.find("${MUSTER_RUN_ID}"); run != std::string::npos)
      location.resize(std::min(location.rfind('/', run), run));
    const bool is_foreign = protocol::kind_of(location) == protocol::LocationKind::bucket &&
                            !(location + "/").starts_with(bucket + "/runs/");
    return is_foreign ? location : "";
  };
  Reach reach{widened(job.checkpoints), widened(job.outputs), {}, job.image};
  for (const protocol::Input& input : job.inputs) {
    if (const std::string from = widened(input.from); !from.empty()) add_once(reach.inputs, from);
  }
  return reach;
}

double State::usd_per_machine_hour() const {
  return lease.usd_per_hour.value_or(0) / own_job().nodes;
}

}  // namespace muster::targets::pool
