#include <fmt/core.h>

#include "base/text.h"
#include "targets/aws/ec2/belongings.h"
#include "targets/aws/ec2/tenancy.h"
#include "targets/aws/roles.h"
#include "targets/rented/farewells.h"

namespace muster::targets::aws::ec2 {
namespace {

using namespace std::chrono_literals;

constexpr Millis pause = 2s;
/// For machines to be listed: those that EC2 has granted, and those of a call that got no answer.
constexpr Millis listing_patience = 5min;
constexpr Millis doubt_time = 30s;

bool may_have_unlisted_machines(const Tenancy& tenancy, const std::vector<Instance>& listed) {
  const std::optional<Batch>& batch = tenancy.record.batch;
  if (!batch ||
      std::ranges::count(listed, batch->token, &Instance::token) >= std::ssize(batch->serials)) {
    return false;
  }
  return tenancy.now() < (batch->ids.empty() ? *tenancy.record.releasing_since + doubt_time
                                             : *tenancy.record.launched_at + listing_patience);
}

/// A listing can lag, and a machine that is known must not be left to it.
void terminate_unlisted(const Tenancy& tenancy, const std::vector<Instance>& listed) {
  std::vector<std::string> ids;
  for (const Machine& machine : tenancy.lease.machines) {
    if (!machine.id.empty() && std::ranges::count(listed, machine.id, &Instance::id) == 0) {
      ids.push_back(machine.id);
    }
  }
  std::ignore = terminate(tenancy.region, ids);
}

/// Once the machines are terminated.
Result<> tidy(Tenancy& tenancy) {
  auto& [region, logins, lease, record] = tenancy;
  const Millis tried = tenancy.now() - *record.tidying_since;
  const auto fittings = list_fittings(region, lease, *record.site);
  if (!fittings && record.site->needs_addresses()) return Unexpected(fittings.error());
  if (!fittings) TRY(excuse(Unexpected(fittings.error()), tried, lease));
  for (const Resource& fitting : fittings.value_or(std::vector<Resource>())) {
    const Result<> removal = remove_fitting(region, fitting).and_then([&](bool is_gone) {
      return is_gone ? Result<>()
                     : fail(fmt::format("the {} {} is still in use", fitting.kind, id_of(fitting)));
    });
    TRY(fitting.active ? removal : excuse(removal, tried, lease));
  }
  if (record.has_own_role) TRY(excuse(remove_role(region, lease.name), tried, lease));
  if (!record.launched_at) return {};
  return excuse(bucket_of(record.account, region).remove_all(prefix_of(lease)), tried, lease);
}

}  // namespace

Result<Progress> advance_cull(Tenancy& tenancy) {
  auto& [region, logins, lease, record] = tenancy;
  if (!record.releasing_since) record.releasing_since = tenancy.now();
  const std::vector<Instance> instances = TRY(list_instances(region, belonging_to(lease)));
  std::vector<std::string> strays;
  for (const Instance& each : instances) {
    if (!each.is_given_back() && std::ranges::count(lease.machines, each.id, &Machine::id) == 0)
      strays.push_back(each.id);
  }
  TRY(terminate(region, strays));
  if (!strays.empty() || may_have_unlisted_machines(tenancy, instances))
    return tenancy.progress("terminating machines", 500ms);

  record.batch.reset();
  record.refusal.reset();
  record.releasing_since.reset();
  rented::reopen_zones(lease, record.site->subnets, record.site->tried);
  return tenancy.progress("");
}

Result<Progress> advance_release(Tenancy& tenancy) {
  auto& [region, logins, lease, record] = tenancy;
  if (!record.releasing_since) record.releasing_since = tenancy.now();

  const std::vector<Instance> instances = TRY(list_instances(region, belonging_to(lease)));
  if (!instances.empty() && !record.launched_at) record.launched_at = tenancy.now();
  std::vector<std::string> held;
  for (const Instance& each : instances) {
    if (!each.is_given_back()) held.push_back(each.id);
  }
  TRY(terminate(region, held));
  if (!held.empty()) return tenancy.progress("terminating the machines", 500ms);
  if (may_have_unlisted_machines(tenancy, instances)) {
    return tenancy.progress("waiting for EC2 to list the machines that were asked for", pause);
  }

  if (!record.stopped_at) {
    terminate_unlisted(tenancy, instances);
    record.stopped_at = rented::end_of_billing(logins, lease, tenancy.now());
  }
  if (std::ranges::count(instances, "terminated", &Instance::state) < std::ssize(instances)) {
    return tenancy.progress("waiting for EC2 to terminate the machines, which bill no more", pause);
  }
  if (!record.tidying_since) record.tidying_since = tenancy.now();
  if (const Result<> tidied = tidy(tenancy); !tidied) {
    return tenancy.progress(to_string(tidied.error()), pause);
  }
  logins.forget(lease);

  Progress done = tenancy.progress("");
  done.billing_ended = tenancy.now() - *record.stopped_at;
  if (!record.launched_at) done.billing_began = done.billing_ended = 0ms;
  return done;
}

}  // namespace muster::targets::aws::ec2
