#include "targets/pool/slots.h"

#include "base/crypto.h"
#include "base/text.h"
#include "targets/hosts/sharing.h"
#include "targets/rented/settings.h"

namespace muster::targets::pool {
namespace {

class Slots final : public Survey {
 public:
  Slots(const Pool& pool, State state) : name_(pool.name()), state_(std::move(state)) {
    const Shape& shape = state_.shape;
    const spec::Rental& rental = *shape.place.rental;
    const int disk_gb = rented::root_disk_gb(state_.own_job()) - rented::system_disk_gb;
    hosts::Host host{
        .facts = {.cpus = shape.cpus, .memory = shape.memory, .free_disk = disk_gb * gib}};
    for (int index = 0; index < rental.gpus_fitted; ++index)
      host.facts.gpus.push_back({index, "", rental.gpu_model, shape.gpu_memory_mib});
    for (int slot = 0; slot < state_.terms.most; ++slot) {
      host.name = host.facts.id = pool.slot_name(slot);
      hosts_.push_back(host);
    }
  }

  Result<Lease> reserve(const Demand& given) const override {
    const Demand demand = by_slots(given);
    return hosts::first_that_fits(demand, [&](const spec::GpuNeed& need) -> Result<Lease> {
      const spec::Job& job = demand.job;
      Lease lease{.place = {"pool", {name_}},
                  .ports = job.ports,
                  .usd_per_hour = share_of_price(state_, job.nodes, need.count),
                  .fabric_ports = state_.lease.fabric_ports,
                  .standing = true,
                  .remark = job.nodes > 1 ? remark_on_gangs() : "",
                  .name = state_.lease.name,
                  .record = random_token(12)};  // Its claim's id, which passes on with `--on`.
      lease.machines = TRY(hosts::pick_hosts(hosts_, demand, need, job.nodes));
      return unacquired(std::move(lease));
    });
  }

  Result<Lease> replace(const Demand& demand, Lease lease,
                        const std::vector<int>& ranks) const override {
    return hosts::replace_hosts(hosts_, by_slots(demand), std::move(lease), ranks).map(unacquired);
  }

  bool complete() const override { return true; }

 private:
  static Lease unacquired(Lease lease) {
    for (Machine& machine : lease.machines) {
      if (machine.agent.empty()) machine.id.clear();
    }
    return lease;
  }

  /// A run's misgivings are about machines, and do not pass to the next one in their slot.
  Demand by_slots(const Demand& given) const {
    Demand demand = given;
    demand.set_aside.clear();
    demand.suspects.clear();
    // Another place's host may have a slot's name.
    std::erase_if(demand.held, [&](const Lease* each) { return each->name != state_.lease.name; });
    const Instant now = wall_time();
    for (int slot = 0; slot < std::ssize(hosts_); ++slot) {
      const Member* member = state_.member_in(slot);
      const bool is_there = member != nullptr && state_.may_exist(*member, now);
      const auto is_among = [&](const std::vector<std::string>& machines) {
        return is_there && state_.has_booted(*member) &&
               std::ranges::count(machines, state_.machine_of(*member).id) > 0;
      };
      if (is_among(given.set_aside)) demand.set_aside.push_back(hosts_[slot].name);
      if (is_among(given.suspects) || (!is_there && !is_held(slot, demand)))
        demand.suspects.push_back(hosts_[slot].name);
    }
    return demand;
  }

  /// Then it has a machine, or is about to, whatever the survey saw.
  bool is_held(int slot, const Demand& demand) const {
    return std::ranges::any_of(demand.held, [&](const Lease* each) {
      return std::ranges::count(each->machines, hosts_[slot].name, &Machine::name) > 0;
    });
  }

  std::string remark_on_gangs() const {
    if (state_.shape.links_machines || !state_.shape.rdma) return state_.lease.remark;
    return "the pool was made for one machine, and so has no fabric; destroy it and apply again";
  }

  std::string name_;
  State state_;
  std::vector<hosts::Host> hosts_;
};

}  // namespace

std::shared_ptr<const Survey> survey_slots(const Pool& pool, State state) {
  return std::make_shared<Slots>(pool, std::move(state));
}

int slot_of(const Machine& machine) {
  return parse_number<int>(machine.name.substr(machine.name.rfind('-') + 1)).value_or(0);
}

double share_of_price(const State& state, int nodes, int gpus) {
  const int fitted = state.shape.place.rental->gpus_fitted;
  const double share = gpus > 0 && gpus < fitted ? static_cast<double>(gpus) / fitted : 1;
  return state.usd_per_machine_hour() * nodes * share;
}

}  // namespace muster::targets::pool
