#pragma once

#include "targets/rented/farewells.h"
#include "targets/rented/fleet.h"
#include "targets/rented/rented_target.h"
#include "targets/ssh/client.h"
#include "targets/ssh/config_entry.h"

namespace muster::targets::rented {

/// A service that rents bare machines, which run `machine.sh` and are reached over SSH. `Cloud` is
/// the `RentedTarget` of its cloud.
template <class Cloud>
class MachineTarget : public Cloud, public Fleet {
 public:
  Capabilities capabilities() const final {
    return {.commands = true, .ports = true, .is_spot = this->is_spot(), .is_blind = true};
  }

  Result<std::unique_ptr<AgentLink>> connect(EventLoop& loop, const Machine& machine,
                                             const protocol::Attach& attach,
                                             AgentLink::Handlers handlers) const final {
    return link_to(loop, logins_, machine, attach, std::move(handlers));
  }

  Result<Command> agent_command(const Machine& machine, const std::vector<std::string>& arguments,
                                bool terminal) const final {
    return logins_.agent_command(machine, arguments, terminal);
  }

  std::optional<Command> forward_command(const Machine& machine, int port,
                                         int local_port) const final {
    return ssh::forward_port(logins_.host_of(machine), this->env_, port, local_port);
  }

  Result<std::string> ssh_config(const Machine& machine,
                                 const std::vector<std::string>& aliases) const final {
    return ssh::config_entry(TRY(logins_.login_of(machine)), this->env_, aliases);
  }

  const Logins& logins() const final { return logins_; }

 protected:
  MachineTarget(spec::Place place, spec::Block defaults, const Setting& setting)
      : Cloud(std::move(place), std::move(defaults), setting) {}

  Lease blank_lease(const spec::Job& /*job*/) const final {
    return {.release_time = std::chrono::minutes(1), .leaves_journals = true};
  }

  /// The end of `discard`, once the provider no longer has the machine.
  Progress parted_with(const Lease& lease, const Machine& machine) const {
    Progress progress{.lease = lease};
    if (const auto at = farewell_time(logins_, machine)) {
      progress.billing_ended = std::max(wall_time() - *at, Millis(0));
    }
    logins_.forget(machine);
    return progress;
  }

  Logins logins_{this->folder_, this->env_};
};

}  // namespace muster::targets::rented
