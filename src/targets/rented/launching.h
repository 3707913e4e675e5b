#pragma once

#include <fmt/core.h>

#include "net/http.h"
#include "targets/rented/logins.h"
#include "targets/target.h"

/// The parts of launching bare machines that are the same at every cloud.
namespace muster::targets::rented {

/// Of the machines that have yet to be granted.
inline std::vector<int> vacant_serials(const Lease& lease) {
  std::vector<int> serials;
  for (const Machine& machine : lease.machines) {
    if (machine.id.empty()) serials.push_back(machine.serial);
  }
  return serials;
}

/// "2 p5.48xlarge on spot"
inline std::string machines_wanted(const Lease& lease, std::size_t count) {
  const spec::Rental& rental = *lease.place.rental;
  return fmt::format("{} {}{}", count, rental.instance_type, rental.spot ? " on spot" : "");
}

/// Blocks. A launch's last step, for a service's `Tenancy` whose machines all run. Now and again it
/// calls that service's `follow_user`, and gives the ids of the silent machines to `check_alive`,
/// which fails if one has ended. `need` is as for `no_login`.
template <class Tenancy, class CheckAlive>
Result<Progress> await_logins(Tenancy& tenancy, const net::World& clock, std::string_view need,
                              const CheckAlive& check_alive) {
  constexpr Millis check_period = std::chrono::seconds(15);
  const Silence silence = tenancy.logins.greet(tenancy.lease);
  if (silence.ids.empty()) return tenancy.progress("");
  if (clock.now() > *tenancy.record.launched_at + boot_patience) return no_login(silence.why, need);
  if (clock.now() >= *tenancy.record.checked_at + check_period) {
    if (const Result<> alive = check_alive(silence.ids); !alive) return Unexpected(alive.error());
    std::ignore = follow_user(tenancy);
    tenancy.record.checked_at = clock.now();
  }
  return tenancy.progress("waiting for the machines to boot", knocking_pause);
}

}  // namespace muster::targets::rented
