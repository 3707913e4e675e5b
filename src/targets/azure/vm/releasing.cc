#include "targets/azure/vm/tenancy.h"
#include "targets/rented/farewells.h"

namespace muster::targets::azure::vm {
namespace {

using namespace std::chrono_literals;

constexpr Millis pause = 1s;

/// Whether it is gone. A deletion that has failed is asked for anew.
Result<bool> remove_group(Tenancy& tenancy) {
  const Call deletion{apis::resources, "DELETE", tenancy.definitions().group_id()};
  if (TRY(tenancy.subscription.find(deletion.api, deletion.path)).children.empty()) return true;
  const Result<bool> is_done =
      carry_out(*tenancy.subscription.session, deletion, tenancy.record.deletion);
  if (is_done) return false;
  tenancy.record.deletion.reset();
  return has_code(is_done.error(), missing_codes) ? true : is_done;
}

}  // namespace

Result<std::vector<Instance>> instances_of(const Tenancy& tenancy) {
  auto all = list_instances(tenancy.subscription, tenancy.definitions().scale_set_id(),
                            tenancy.record.site.is_public);
  if (!all && has_code(all.error(), missing_codes)) return {};
  return all;
}

Result<Progress> advance_cull(Tenancy& tenancy) {
  auto& [subscription, logins, wallet, lease, record] = tenancy;
  // An order cannot be called off, and shows all that it has made only at its end.
  if (record.operation) {
    const Result<bool> has_ended = carry_out(*subscription.session, {}, record.operation);
    if (!has_ended && has_ended.error().remedy == Remedy::retry)
      return Unexpected(has_ended.error());
    if (!has_ended.value_or(true)) return tenancy.progress("waiting for an order to end", pause);
    record.operation.reset();
  }
  bool are_gone = true;
  for (const Instance& each : TRY(instances_of(tenancy))) {
    if (!record.launched_at) record.launched_at = subscription.now();
    if (std::ranges::count(lease.machines, each.name, &Machine::id) > 0) continue;
    are_gone &= TRY(remove_instance(subscription, tenancy.definitions().instance_id(each.name)));
  }
  if (!are_gone) return tenancy.progress("deleting machines", pause);
  record.ordered_at.reset();
  return tenancy.progress("");
}

Result<Progress> advance_release(Tenancy& tenancy) {
  auto& [subscription, logins, wallet, lease, record] = tenancy;
  const auto has_scale_set = [&]() -> Result<bool> {
    return !TRY(tenancy.subscription.find(apis::compute, tenancy.definitions().scale_set_id()))
                .children.empty();
  };
  // An order that has failed, or got no answer, may have made machines all the same.
  const bool may_bill = record.ordered_at || record.launched_at;
  const bool is_billing = may_bill && !record.stopped_at && has_scale_set().value_or(true);
  if (is_billing && !record.launched_at) record.launched_at = subscription.now();

  const Result<bool> is_gone = remove_group(tenancy);
  if (!record.stopped_at && (!is_billing || is_gone.value_or(false))) {
    record.stopped_at = rented::end_of_billing(logins, lease, subscription.now());
  }
  if (!is_gone) return tenancy.progress(to_string(is_gone.error()), 3 * pause);
  if (!*is_gone)
    return tenancy.progress("waiting for Azure to delete the run's resource group", pause);

  const Millis since_stop = subscription.now() - *record.stopped_at;
  if (record.launched_at) {
    const Result<> tidied =
        excuse(tenancy.bucket().remove_all(prefix_of(lease)), since_stop, lease);
    if (!tidied) return tenancy.progress(to_string(tidied.error()), pause);
  }
  logins.forget(lease);
  Progress done = record.launched_at ? tenancy.progress("") : tenancy.unbilled("");
  done.billing_ended = record.launched_at ? since_stop : 0ms;
  return done;
}

}  // namespace muster::targets::azure::vm
