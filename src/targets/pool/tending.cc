#include "targets/pool/tending.h"

#include <fmt/core.h>

#include "base/lists.h"
#include "base/text.h"
#include "targets/hosts/at_once.h"
#include "targets/rented/settings.h"

namespace muster::targets::pool {
namespace {

using namespace std::chrono_literals;

/// A machine may be restarting, or its firewall may only now be opening to us.
constexpr Millis silence_patience = 2min;
constexpr Millis silence_pause = 2s;
constexpr Millis turn_pause = 200ms;

/// Takes the sign, the idle time and the agent, and fails if that is missing. A full disk takes no
/// new file, and must not leave an empty one. Stopping a machine wipes its own disks.
constexpr const char* visit_script =
    R"sh(set -e; if [ "$(cat "$1" 2>/dev/null)" = "$2" ]; then touch "$1"; )sh"
    R"sh(else echo "$2" >"$1.new"; mv "$1.new" "$1"; fi; root=$(readlink /var/lib/muster/root); )sh"
    R"sh([ -d "$root" ] || sudo -n install -d -o "$(id -un)" "$root"; test -x "$3")sh";

class Tending {
 public:
  Tending(const Pool& pool, State state, Service service, std::string agent_digest)
      : pool_(pool),
        state_(std::move(state)),
        service_(std::move(service)),
        fleet_(*service_.fleet),
        agent_digest_(std::move(agent_digest)) {}

  Result<Wait> step() {
    if (state_.phase == Phase::closing)
      return fail(fmt::format("pool/{} is being destroyed", pool_.name()));
    if (state_.phase == Phase::equipping) return equip();
    TRY(drop([this](const Member& each) { return state_.is_unwanted(each); }));
    if (state_.must_cull) return cull();
    TRY(grant());

    // Vacancies that come up during an order make the next one together.
    const bool can_order = !state_.is_ordering() && !state_.vacancies().empty();
    Wait wait{.pause = turn_pause};
    if (can_order || !due_for_visit().empty()) {
      const rented::Fleet::Census census = TRY(take_census(service_, state_));
      TRY(drop([&](const Member& each) { return is_lost(each, census); }));
      if (state_.must_cull) return cull();
      wait = TRY(visit(census));
      if (can_order) TRY(change([](State& state) { state.order(state.vacancies()); }));
    }
    const auto has_booted = [this](const Member& each) { return state_.has_booted(each); };
    return std::ranges::all_of(state_.members, has_booted) ? wait : launch();
  }

 private:
  Result<> change(const std::function<void(State&)>& edit) {
    state_ = TRY(pool_.change(edit));
    return {};
  }

  Result<Progress> acquire() const {
    return service_.target->acquire(state_.lease,
                                    {.job = state_.own_job(), .snapshot = pool_.folder() / "none"});
  }

  /// The first step looks for room for the lease's example machines, which are never asked for.
  Result<Wait> equip() {
    Progress progress = TRY(acquire());
    progress.lease.machines.clear();
    std::vector<std::string> fittings;
    if (progress.waiting_for.empty()) {
      for (const Resource& each : service_.target->inventory().resources) {
        if (each.lease == state_.lease.name) fittings.push_back(each.id);
      }
    }
    TRY(change([&](State& state) {
      state.lease = progress.lease;
      if (!progress.waiting_for.empty()) return;
      state.phase = Phase::open;
      state.fittings = fittings;
    }));
    return Wait{"making the pool's firewall and networks",
                progress.waiting_for.empty() ? 0ms : progress.pause};
  }

  Result<> drop(const std::function<bool(const Member&)>& is_doomed) {
    return drop_by([&](State& state) { return state.drop(is_doomed); });
  }

  Result<> drop_by(const std::function<std::vector<Machine>(State&)>& choose) {
    std::vector<Machine> dropped;
    TRY(change([&](State& state) { dropped = choose(state); }));
    for (const Machine& machine : dropped) fleet_.logins().forget(machine);
    return {};
  }

  Result<Wait> cull() {
    const Progress progress = TRY(fleet_.cull(state_.lease));
    const bool is_done = progress.waiting_for.empty();
    TRY(change([&](State& state) {
      state.lease.record = progress.lease.record;
      state.must_cull = !is_done;
    }));
    return Wait{"deleting machines that are of no more use", is_done ? 0ms : progress.pause};
  }

  Result<> grant() {
    const Instant now = wall_time();
    const auto lacks_grant = [now](const State& state, const Claim& claim) {
      return !claim.refusal && !claim.is_met && !state.is_granted(claim.reach, now);
    };
    if (std::ranges::none_of(state_.claims, std::bind_front(lacks_grant, std::cref(state_))))
      return {};
    std::vector<Reach> reaches;
    TRY(change([&](State& state) {
      for (const Claim& claim : state.claims) {
        if (!claim.refusal && claim.reach != Reach{}) add_once(reaches, claim.reach);
      }
      // No one must count on what the call takes back.
      std::erase_if(state.granted,
                    [&](const Reach& each) { return std::ranges::count(reaches, each) == 0; });
    }));
    const Result<Millis> spread = fleet_.grant(state_.lease, state_.jobs_with(reaches));
    if (!spread && spread.error().remedy == Remedy::retry) return Unexpected(spread.error());
    return change([&](State& state) {
      if (spread) {
        if (reaches.size() > state.granted.size()) state.spread_at = wall_time() + *spread;
        state.granted = reaches;
        state.granted_at = now;
        return;
      }
      // The others may do without the latest.
      const auto latest = std::ranges::find_if(state.claims.rbegin(), state.claims.rend(),
                                               std::bind_front(lacks_grant, std::cref(state)));
      if (latest != state.claims.rend()) latest->refusal = spread.error();
    });
  }

  bool is_lost(const Member& member, const rented::Fleet::Census& census) const {
    const Machine& machine = state_.machine_of(member);
    if (!state_.has_booted(member) || runs(machine, census)) return false;
    return !census.contains(machine.id) || !state_.is_precious(member);
  }

  /// The pool's own claim also waits for all to hear of a new idle time.
  bool waits_on(const Claim& claim, const Member& member) const {
    if (claim.refusal) return false;
    if (claim.id == upkeep_claim && member.told != state_.idle_of(member)) return true;
    return std::ranges::count(claim.awaited, member.slot) > 0 &&
           !state_.is_warm(member, agent_digest_, wall_time());
  }

  std::vector<Member> due_for_visit() const {
    std::vector<Member> due;
    std::ranges::copy_if(state_.members, std::back_inserter(due), [this](const Member& member) {
      const auto waits = [&](const Claim& claim) { return waits_on(claim, member); };
      return state_.has_booted(member) && std::ranges::any_of(state_.claims, waits);
    });
    return due;
  }

  /// Gives the path of its agent.
  Result<std::string> visit_one(const Member& member, const rented::Fleet::Census& census) const {
    const Machine& machine = state_.machine_of(member);
    if (!runs(machine, census))
      return fail("it has been stopped", "start it again, or delete it, at its cloud");
    const auto tell = [&](const std::string& agent) {
      return fleet_.logins()
          .run(machine, {"/bin/sh", "-c", visit_script, "sh", rented::idle_sign,
                         state_.idle_of(member), agent})
          .map([&] { return agent; });
    };
    const Result<std::string> told = tell(machine.agent);
    if (told && member.agent_digest == agent_digest_) return machine.agent;
    return fleet_.logins().renew_agent(machine).and_then(tell);
  }

  Result<Wait> visit(const rented::Fleet::Census& census) {
    const std::vector<Member> due = due_for_visit();
    const Instant now = wall_time();
    const auto answers =
        hosts::ask_at_once(due, [&](const Member& each) { return visit_one(each, census); });
    Wait wait;
    for (std::size_t i = 0; i < due.size(); ++i) {
      if (answers[i]) {
        TRY(take_answer(due[i], *answers[i], now));
        continue;
      }
      const Error why{
          .what = fmt::format("{}: {}", pool_.slot_name(due[i].slot), answers[i].error().what),
          .hint = answers[i].error().hint};
      TRY(take_silence(due[i], why, now));
      wait = {why.what, silence_pause};
    }
    if (!wait.what.empty()) std::ignore = fleet_.let_caller_in(state_.lease);
    return wait;
  }

  Result<> take_answer(const Member& visited, const std::string& agent, Instant at) {
    const std::string told = state_.idle_of(visited);
    return change([&](State& state) {
      std::ranges::find(state.lease.machines, visited.serial, &Machine::serial)->agent = agent;
      state.amend(visited, [&](Member& member) {
        member.told = told;
        member.used_at = at;
        member.agent_digest = agent_digest_;
        member.silent_since.reset();
      });
    });
  }

  Result<> take_silence(const Member& visited, const Error& why, Instant at) {
    const bool is_over = at >= visited.silent_since.value_or(at) + silence_patience;
    return change([&](State& state) {
      state.amend(visited, [&](Member& member) {
        member.silent_since =
            is_over ? std::nullopt : std::optional(visited.silent_since.value_or(at));
      });
      for (Claim& claim : state.claims) {
        if (is_over && waits_on(claim, visited)) claim.refusal = why;
      }
    });
  }

  Result<Wait> launch() {
    const Result<Progress> progress = acquire();
    if (!progress) {
      const Error& why = progress.error();
      if (why.remedy == Remedy::retry) return Unexpected(why);
      TRY(drop_by([&](State& state) { return state.take_refusal(why); }));
      return Wait{why.what};
    }
    TRY(change([&](State& state) {
      for (Member& member : state.members) {
        if (!state.has_booted(member)) member.agent_digest = agent_digest_;
      }
      state.lease = progress->lease;
    }));
    if (progress->waiting_for.empty()) return Wait{"waiting for the machines to boot"};
    return Wait{progress->waiting_for, progress->pause};
  }

  const Pool& pool_;
  State state_;
  Service service_;
  const rented::Fleet& fleet_;
  std::string agent_digest_;
};

}  // namespace

Result<Wait> tend(const Pool& pool) {
  const Fd charge = TRY(pool.try_to_take_charge());
  if (!charge) return Wait{"waiting for the pool's machines", turn_pause};
  State state = TRY(pool.read());
  Service service = TRY(pool.service(state));
  std::string agent_digest = TRY(pool.agent_digest());
  return Tending(pool, std::move(state), std::move(service), std::move(agent_digest)).step();
}

Result<rented::Fleet::Census> take_census(const Service& service, const State& state) {
  rented::Fleet::Census census = TRY(service.fleet->census(state.lease));
  const rented::Logins& logins = service.fleet->logins();
  for (const Machine& machine : state.lease.machines) {
    if (machine.agent.empty() || !runs(machine, census)) continue;
    const rented::Fleet::Presence& seen = census[machine.id];
    const std::string address =
        rented::route_to(seen.private_address, seen.public_address, {state.shape.options, {}})
            .address;
    if (!address.empty() && address != logins.address_of(machine))
      std::ignore = logins.readdress(machine, address);
  }
  return census;
}

Result<> keep_awake(const Service& service, const Machine& machine) {
  return service.fleet->logins().run(machine, {"touch", "-c", rented::idle_sign});
}

}  // namespace muster::targets::pool
