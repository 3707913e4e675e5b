#pragma once

#include "targets/aws/ec2/record.h"
#include "targets/rented/logins.h"

namespace muster::targets::aws::ec2 {

/// A lease on EC2, during one call of the controller's. Each function blocks.
struct Tenancy {
  Region region;
  const rented::Logins& logins;
  Lease lease;
  Record record;

  Instant now() const { return region.session->world().now(); }
  /// With the record in its lease.
  Progress progress(std::string waiting_for, Millis pause = {}) const;
};

/// Takes one step towards running machines with the agent on them. The record has its site.
/// Whatever a step asks for, the step before has had stored.
Result<Progress> advance_launch(Tenancy& tenancy, const spec::Job& job, const Options& options);

/// Lets in a laptop that has moved to another network.
Result<> follow_user(const Tenancy& tenancy);

/// As `Fleet::cull`.
Result<Progress> advance_cull(Tenancy& tenancy);

/// Takes one step towards an account in which nothing of the lease is left.
Result<Progress> advance_release(Tenancy& tenancy);

}  // namespace muster::targets::aws::ec2
