#include "targets/pool/upkeep.h"

#include <numeric>
#include <thread>

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/text.h"
#include "targets/pool/tending.h"

namespace muster::targets::pool {
namespace {

using namespace std::chrono_literals;

constexpr Millis step_patience = 1h;
constexpr Millis outage_patience = 2min;
constexpr Millis outage_pause = 3s;

/// At the pace that the service asks for, as the controller does for a run.
Result<> repeat_until_done(const std::function<Result<Wait>()>& step) {
  const Millis start = uptime();
  for (Millis answered_at = start;;) {
    const Result<Wait> wait = step();
    if (wait && wait->what.empty()) return {};
    if (wait) {
      answered_at = uptime();
      if (answered_at > start + step_patience) return fail("gave up on " + wait->what);
    } else if (wait.error().remedy != Remedy::retry || uptime() > answered_at + outage_patience) {
      return Unexpected(wait.error());
    }
    std::this_thread::sleep_for(wait ? wait->pause : outage_pause);
  }
}

Result<> tend_until(const Pool& pool, const std::function<Result<bool>(const State&)>& is_done) {
  return repeat_until_done([&]() -> Result<Wait> {
    if (TRY(is_done(TRY(pool.read())))) return Wait{};
    Wait wait = TRY(tend(pool));
    if (wait.what.empty()) wait.what = "the pool's machines";
    return wait;
  });
}

}  // namespace

std::string lease_prefix(const std::string& label, const std::string& region) {
  return fmt::format("muster-{}-{:.4}", label, digest_of(region));
}

Result<> found(const Pool& pool, State state, const protocol::Tags& tags, const Home& home) {
  const auto target = TRY(Service::open(state.shape, pool.env(), home)).target;
  spec::Job job = state.own_job();
  TRY(target->check(job));
  TRY(target->prepare(job));
  state.bucket = TRY(target->own_bucket(job));
  state.lease = TRY(TRY(target->survey(job, wall_time()))->reserve({.job = job}));
  state.lease.name = lease_prefix(tags.run_id, state.shape.place.path.front()) + random_token(4);
  state.lease.tags = tags;
  state.lease.standing = true;
  return pool.create(state);
}

Result<> fill(const Pool& pool, const Terms& terms, int count) {
  std::vector<int> slots(count);
  std::iota(slots.begin(), slots.end(), 0);
  TRY(pool.change([&](State& state) {
    state.terms = terms;
    state.must_cull |= state.next_serial > 0 && !state.is_ordering();
    state.withdraw(upkeep_claim);
    state.stake({.id = upkeep_claim, .slots = slots, .awaited = slots});
    for (Member& member : state.members) {
      member.told.clear();
      member.silent_since.reset();
    }
  }));
  const std::string agent = TRY(pool.agent_digest());
  std::optional<Error> refusal;
  TRY(tend_until(pool, [&](const State& state) {
    const Claim& claim = *state.claim(upkeep_claim);
    const auto has_heard = [&](const Member& each) {
      return !state.has_booted(each) || each.told == state.idle_of(each);
    };
    refusal = claim.refusal;
    return !state.must_cull && (refusal || (state.is_served(claim, agent, wall_time()) &&
                                            std::ranges::all_of(state.members, has_heard)));
  }));
  if (refusal) return Unexpected(*refusal);  // The claim stays, to show that it is unfinished.
  TRY(pool.change([](State& state) { state.withdraw(upkeep_claim); }));
  return {};
}

Result<> dissolve(const Pool& pool) {
  if (!TRY(pool.find())) return {};
  TRY(pool.change([](State& state) { state.phase = Phase::closing; }));
  TRY(repeat_until_done([&]() -> Result<Wait> {
    const Fd charge = TRY(pool.try_to_take_charge());
    if (!charge) return Wait{"a run's call", 100ms};
    const State state = TRY(pool.read());
    const Progress progress = TRY(TRY(pool.service(state)).target->release(state.lease));
    TRY(pool.change([&](State& kept) { kept.lease.record = progress.lease.record; }));
    return Wait{progress.waiting_for, progress.pause};
  }));
  pool.erase();
  return {};
}

Result<Machine> machine_to_enter(const Pool& pool, std::optional<int> slot) {
  const State state = TRY(pool.read());
  const Service service = TRY(pool.service(state));
  std::vector<Member> members = state.members;
  std::erase_if(members, [&](const Member& each) {
    return !state.has_booted(each) || each.slot != slot.value_or(each.slot);
  });
  std::ranges::sort(members, {}, &Member::slot);
  const auto answers = [&](const Member& member) {
    return keep_awake(service, state.machine_of(member));
  };
  if (!members.empty() && state.may_exist(members.front(), wall_time()) && answers(members.front()))
    return state.machine_of(members.front());

  const rented::Fleet::Census census =
      members.empty() ? rented::Fleet::Census() : TRY(take_census(service, state));
  for (const Member& member : members) {
    if (!runs(state.machine_of(member), census)) continue;
    TRY(service.fleet->let_caller_in(state.lease));
    TRY(answers(member));
    return state.machine_of(member);
  }
  return fail(fmt::format("pool/{} has no machine{} now", pool.name(),
                          slot ? fmt::format(" {}", *slot) : ""),
              slot.value_or(0) < state.terms.least
                  ? "start it if it is stopped; if it is gone, `muster apply` makes another"
                  : "a run makes one; to keep one, raise the least of its `nodes`");
}

}  // namespace muster::targets::pool
