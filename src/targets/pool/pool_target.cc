#include "targets/pool/pool_target.h"

#include <fmt/core.h>

#include "base/text.h"
#include "protocol/location.h"
#include "spec/characters.h"
#include "targets/hosts/at_once.h"
#include "targets/pool/slots.h"
#include "targets/pool/tending.h"
#include "targets/rented/farewells.h"
#include "targets/rented/preparing.h"
#include "targets/rented/rented_target.h"

namespace muster::targets::pool {
namespace {

using namespace std::chrono_literals;

/// Each node has a farewell of its own, though many come and go on one machine.
Machine as_node(Machine machine) {
  machine.id += "." + fs::path(machine.folder).filename().native();
  return machine;
}

Progress waiting(const Lease& lease, Wait wait) {
  if (wait.what.empty()) wait.what = "waiting for the pool's machines";
  return {.lease = lease, .waiting_for = std::move(wait.what), .pause = wait.pause};
}

class PoolTarget final : public Target {
 public:
  PoolTarget(const std::string& name, const Setting& setting, State first)
      : pool_(name, setting.context.env, setting.home), first_(std::move(first)) {}

  Capabilities capabilities() const override {
    return {.commands = true, .ports = true, .is_spot = rental().spot, .is_blind = true};
  }

  std::optional<double> usd_per_hour(const spec::Job& job) const override {
    double most = 0;
    for (const spec::GpuNeed& need : job.gpus)
      most = std::max(most, share_of_price(first_, job.nodes, need.count));
    return most;
  }

  Result<> check(const spec::Job& job) const override {
    if (first_.lease.name.empty()) {
      return bad_input(fmt::format("this machine has no pool/{}", pool_.name()),
                       "declare it in a file, and run `muster apply FILE`");
    }
    return rented::check_results_outlive_machines(job);
  }

  /// A job that names nothing in a cloud is spared the network.
  Result<> prepare(spec::Job& job) const override {
    TRY(rented::require_rclone(pool_.env()));
    const bool names_more = first_.reach_of(job) != Reach{};
    rented::give_default_locations(job, first_.bucket);
    if (!names_more) return {};
    spec::Job own = job;
    own.blocks = first_.own_job().blocks;
    TRY(TRY(service()).target->prepare(own));
    job.image_digest = own.image_digest;
    return {};
  }

  std::vector<Stock> stock(const spec::Job& /*job*/, bool /*may_connect*/) const override {
    const Shape& shape = first_.shape;
    return {{first_.terms.most, rental().gpus_fitted, rental().gpu_model, shape.gpu_memory_mib,
             shape.cpus, shape.memory, shape.network_gbit, shape.rdma && shape.links_machines}};
  }

  Result<std::shared_ptr<const Survey>> survey(const spec::Job& /*job*/,
                                               Instant /*not_before*/) const override {
    std::optional<State> state = TRY(standing());
    if (!state) return fail(Remedy::try_elsewhere, "it has been destroyed");
    return survey_slots(pool_, std::move(*state));
  }

  /// What a machine costs until it is ready is the pool's, and not the run's.
  Result<Progress> acquire(const Lease& lease, const Launch& launch) const override {
    if (!TRY(standing())) return fail(Remedy::try_elsewhere, "it has been destroyed");
    Claim claim{.id = lease.record, .reach = first_.reach_of(launch.job)};
    for (const Machine& machine : lease.machines) {
      claim.slots.push_back(slot_of(machine));
      if (machine.id.empty()) claim.awaited.push_back(slot_of(machine));
    }
    const std::string agent = TRY(pool_.agent_digest());
    bool is_served = false;
    const State state = TRY(pool_.change([&](State& kept) {
      kept.stake(claim);
      is_served = kept.is_served(*kept.claim(claim.id), agent, wall_time());
      if (is_served)
        kept.stake({.id = claim.id, .slots = claim.slots, .reach = claim.reach, .is_met = true});
    }));
    if (const std::optional<Error>& refusal = state.claim(claim.id)->refusal)
      return Unexpected(*refusal);
    if (!is_served) return rented::free_of_charge(waiting(lease, TRY(tend(pool_))));

    Progress progress{.lease = lease};
    for (Machine& node : progress.lease.machines) {
      if (!node.id.empty()) continue;
      const Machine& machine = state.machine_of(*state.member_in(slot_of(node)));
      node.id = machine.id;
      node.address = machine.address;
      node.agent = machine.agent;
      node.notice = machine.notice;
      node.folder = fs::path(machine.folder).replace_filename(fs::path(node.folder).filename());
    }
    return rented::free_of_charge(std::move(progress));
  }

  /// The machines stay, apart from those that were still on their way for this run alone.
  Result<Progress> release(const Lease& lease) const override {
    std::optional<State> state = TRY(standing());
    if (state && state->claim(lease.record) != nullptr) state = TRY(hand_back(lease, *state));
    if (const auto own = service()) {
      for (const Machine& machine : lease.machines) own->fleet->logins().forget(as_node(machine));
    }
    const bool has_all = std::ranges::count(lease.machines, "", &Machine::id) == 0;
    if (!state || has_all) return Progress{.lease = lease};
    return await_culling(lease, *state).map(rented::free_of_charge);
  }

  Result<Progress> discard(const Lease& lease, const Machine& machine) const override {
    if (!TRY(standing())) return Progress{.lease = lease};
    const State state = TRY(pool_.change([&](State& kept) {
      const Member* found = kept.member_with(machine.id);
      if (found == nullptr) return;
      const bool is_shared = std::ranges::any_of(kept.claims, [&](const Claim& each) {
        return each.id != lease.record && std::ranges::count(each.slots, found->slot) > 0;
      });
      kept.amend(*found, [&](Member& member) {
        member.told.clear();
        member.is_retired |= !is_shared && !kept.is_precious(member);
      });
    }));
    TRY(service()).fleet->logins().forget(as_node(machine));
    return await_culling(lease, state);
  }

  Result<std::optional<Error>> ending_of(const Lease& /*lease*/,
                                         const Machine& machine) const override {
    const std::optional<State> state = TRY(standing());
    if (!state) return Error{.what = fmt::format("pool/{} has been destroyed", pool_.name())};
    const Service own = TRY(service());
    if (runs(machine, TRY(take_census(own, *state)))) {
      TRY(own.fleet->let_caller_in(state->lease));
      return std::nullopt;
    }
    TRY(pool_.change([&](State& kept) {
      if (const Member* member = kept.member_with(machine.id))
        kept.amend(*member, [](Member& each) { each.told.clear(); });
    }));
    if (TRY(own.fleet->salvage(state->lease, as_node(machine)))) return std::nullopt;
    return Error{Remedy::retry, "its machine has ended"};
  }

  std::optional<Environment> renewal(const Lease& /*lease*/,
                                     const Environment& caller) const override {
    const auto own = service();
    return own ? own->target->renewal(first_.lease, caller) : std::nullopt;
  }

  void adapt(protocol::Assignment& assignment, const Lease& /*lease*/,
             const Machine& machine) const override {
    const auto own = service();
    if (!own) return;
    own->target->adapt(assignment, first_.lease, as_node(machine));
    assignment.farewell->sign = machine.folder + rented::parting_sign;
    // A fabric's interfaces belong to a machine's GPUs as a whole.
    if (assignment.node_count() == 1) {
      assignment.fabric_ports = 0;
      assignment.fabric_kit.reset();
    }
  }

  Result<std::unique_ptr<AgentLink>> connect(EventLoop& loop, const Machine& machine,
                                             const protocol::Attach& attach,
                                             AgentLink::Handlers handlers) const override {
    const Service own = TRY(service());
    const bool is_salvaged =
        rented::farewell_time(own.fleet->logins(), as_node(machine)).has_value();
    return own.target->connect(loop, is_salvaged ? as_node(machine) : machine, attach,
                               std::move(handlers));
  }

  Result<Command> agent_command(const Machine& machine, const std::vector<std::string>& arguments,
                                bool terminal) const override {
    return TRY(service()).target->agent_command(machine, arguments, terminal);
  }

  std::optional<Command> forward_command(const Machine& machine, int port,
                                         int local_port) const override {
    const auto own = service();
    return own ? own->target->forward_command(machine, port, local_port) : std::nullopt;
  }

  Result<std::string> ssh_config(const Machine& machine,
                                 const std::vector<std::string>& aliases) const override {
    return TRY(service()).target->ssh_config(machine, aliases);
  }

  /// What it has is its own, and no run's.
  Inventory inventory() const override { return {}; }
  Result<> remove(const Resource& /*resource*/) const override { return {}; }

  std::vector<Finding> examine() const override {
    Finding finding{.subject = "pool/" + pool_.name()};
    const auto census =
        service().and_then([&](const Service& own) { return own.fleet->census(first_.lease); });
    if (!census)
      return {{finding.subject, Health::error, census.error().what, census.error().hint}};
    const auto running =
        std::ranges::count_if(*census, [](const auto& each) { return each.second.runs; });
    finding.detail =
        fmt::format("{} of {} at most, {} at {}", counted(running, "machine"), first_.terms.most,
                    rental().instance_type, to_string(first_.shape.place));
    if (running < first_.terms.least) {
      finding.health = Health::warning;
      finding.hint = "`muster apply` makes those that are missing";
    }
    return {finding};
  }

 private:
  const spec::Rental& rental() const { return *first_.shape.place.rental; }
  Result<Service> service() const {
    if (first_.lease.name.empty()) return fail(fmt::format("there is no pool/{}", pool_.name()));
    return pool_.service(first_);
  }

  /// Nothing if it has been destroyed, even if another has its name now.
  Result<std::optional<State>> standing() const {
    std::optional<State> state = TRY(pool_.find());
    if (state && (state->lease.name != first_.lease.name || state->phase == Phase::closing))
      state.reset();
    return state;
  }

  /// Their idle time starts now. One that does not answer is looked into before its next use.
  Result<State> hand_back(const Lease& lease, const State& state) const {
    const Service own = TRY(service());
    std::vector<Member> used;
    for (const Machine& machine : lease.machines) {
      const Member* member = state.member_with(machine.id);
      if (member != nullptr && !member->told.empty()) used.push_back(*member);
    }
    const Instant now = wall_time();
    const auto answers = hosts::ask_at_once(
        used, [&](const Member& member) { return keep_awake(own, state.machine_of(member)); });
    return pool_.change([&](State& kept) {
      kept.withdraw(lease.record);
      for (std::size_t i = 0; i < used.size(); ++i) {
        kept.amend(used[i], [&](Member& member) {
          if (!answers[i]) member.told.clear();
          member.used_at = now;
        });
      }
    });
  }

  Result<Progress> await_culling(const Lease& lease, const State& state) const {
    const auto is_unwanted = [&](const Member& each) { return state.is_unwanted(each); };
    if (!state.must_cull && std::ranges::none_of(state.members, is_unwanted))
      return Progress{.lease = lease};
    return waiting(lease, TRY(tend(pool_)));
  }

  Pool pool_;
  State first_;  ///< As it was when the target was opened, for what does not change. Its lease has
                 ///< no name if there was none.
};

/// A machine image's is no place, and has a dot in its name.
Result<std::vector<spec::Place>> places(const Setting& setting) {
  std::vector<spec::Place> found;
  for (const std::string& name : Pool::names(setting.home)) {
    if (spec::is_word(name, "-")) found.push_back({std::string(kind.name), {name}});
  }
  return found;
}

Result<std::shared_ptr<const Target>> open(const spec::Place& place, const Setting& setting) {
  const std::string name = place.path.size() == 1 ? to_lower(place.path.front()) : "";
  if (!spec::is_word(name, "-")) return bad_input("`pool` takes the name of one: pool/NAME");
  std::optional<State> state = TRY(Pool(name, {}, setting.home).find());
  // A live run may have it among its places, and must outlast it.
  if (!state || state->phase == Phase::equipping)
    state = {.shape = {.place = {.rental = spec::Rental{}}}};
  return std::make_shared<PoolTarget>(name, setting, std::move(*state));
}

}  // namespace

constinit const Kind kind{.name = "pool", .places = places, .open = open};

}  // namespace muster::targets::pool
