#pragma once

#include <span>
#include <string>
#include <vector>

#include "targets/aws/permissions.h"
#include "targets/aws/tags.h"

/// The role that a lease's machines take on, which has the lease's name. Each call blocks.
namespace muster::targets::aws {

/// Such a role stays until its service is destroyed, and is not listed as a run's.
inline constexpr std::string_view service_role_prefix = "muster-service-";

inline constexpr const char* role_kind = "role";

Call set_policy(const Lease& lease, std::span<const Statement> needs);
/// For EC2, they make an instance profile too.
std::vector<Call> role_calls(const Lease& lease, const clouds::aws::Service& user,
                             std::span<const Statement> needs);
/// May be repeated, which brings its tags and its policy up to date.
Result<> make_role(const Region& region, const Lease& lease, std::span<const Call> calls);
Result<> tag_role(const Region& region, const Lease& lease);
std::string role_arn(const std::string& account, const Lease& lease);

Result<std::vector<Resource>> list_roles(const Region& region);
Result<> remove_role(const Region& region, const std::string& name);

}  // namespace muster::targets::aws
