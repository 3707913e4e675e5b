#pragma once

#include "targets/gcp/gce/record.h"
#include "targets/gcp/gcp_target.h"
#include "targets/rented/logins.h"

namespace muster::targets::gcp::gce {

/// A lease on Compute Engine, during one call of the controller's. Each function blocks.
struct Tenancy {
  Project project;
  const rented::Logins& logins;
  Lease lease;
  Record record;

  Bucket bucket() const { return {project, record.account.bucket}; }
  std::string path_of(const Machine& machine) const {
    return project.path("zones/" + record.site->zone() + "/instances/" + machine.id);
  }
  /// With the record in its lease.
  Progress progress(std::string waiting_for, Millis pause = {}) const;
  /// The same, while no machine that is awaited can have begun to bill.
  Progress unbilled(std::string waiting_for, Millis pause = {}) const;
};

/// Takes one step towards running machines with the agent on them. The record has its site.
/// Whatever a step asks for, the step before has had stored.
Result<Progress> advance_launch(Tenancy& tenancy, const spec::Job& job, const Options& options);

/// Lets in a laptop that has moved to another network.
Result<> follow_user(const Tenancy& tenancy);

/// As `Fleet::cull`.
Result<Progress> advance_cull(Tenancy& tenancy);

/// Of the lease's one group, even those that it has failed to make. None if there is no group yet.
Result<std::vector<Document>> list_members(const Tenancy& tenancy);

/// Takes one step towards a project in which nothing of the lease is left.
Result<Progress> advance_release(Tenancy& tenancy);

/// Whether a group is gone, with its machines and its place in the queue. If not, ask again.
Result<bool> remove_group(const Project& project, const std::string& path);

}  // namespace muster::targets::gcp::gce
