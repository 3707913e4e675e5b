#pragma once

#include "targets/azure/azure_target.h"
#include "targets/azure/vm/definitions.h"
#include "targets/azure/vm/instances.h"
#include "targets/rented/logins.h"

namespace muster::targets::azure::vm {

/// A lease of virtual machines, during one call of the controller's. Each function blocks.
struct Tenancy {
  Subscription subscription;
  const rented::Logins& logins;
  const Wallet& wallet;
  Lease lease;
  Record record;

  Definitions definitions() const { return {lease, record}; }
  Container bucket() const { return {subscription.session, wallet, record.account.bucket}; }
  /// With the record in its lease.
  Progress progress(std::string waiting_for, Millis pause = {}) const;
  /// The same, while no machine that is awaited can have begun to bill.
  Progress unbilled(std::string waiting_for, Millis pause = {}) const;
};

/// Takes one step towards running machines with the agent on them. The record has its site.
Result<Progress> advance_launch(Tenancy& tenancy, const spec::Job& job, const Options& options);

/// Lets in a laptop that has moved to another network.
Result<> follow_user(const Tenancy& tenancy);

/// None if the lease has no scale set.
Result<std::vector<Instance>> instances_of(const Tenancy& tenancy);

/// As `Fleet::cull`.
Result<Progress> advance_cull(Tenancy& tenancy);

/// Takes one step towards a subscription in which the lease's group is gone.
Result<Progress> advance_release(Tenancy& tenancy);

}  // namespace muster::targets::azure::vm
