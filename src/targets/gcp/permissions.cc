#include "targets/gcp/permissions.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/text.h"
#include "targets/rented/permissions.h"

namespace muster::targets::gcp {
namespace {

using rented::Need;
using rented::Permission;

constexpr auto needs = std::to_array<Need>({
    {"", "iam.serviceAccounts", "actAs"},
    {"", "storage.buckets", "create get getIamPolicy list setIamPolicy"},
    {"", "storage.objects", "create delete get list"},
    {"", "serviceusage.services", "use"},
    {"gce", "compute.instances",
     "create delete get list setLabels setMetadata setServiceAccount setTags", true},
    {"gce", "compute.disks", "create setLabels", true},
    {"gce", "compute.machineTypes", "list", true},
    {"gce", "compute.zoneOperations", "get list", true},
    {"gce", "compute.globalOperations", "get"},
    {"gce", "compute.regionOperations", "get"},
    {"gce", "compute.projects", "get"},
    {"gce", "compute.regions", "get"},
    {"gce", "compute.images", "get getFromFamily useReadOnly"},
    {"gce", "compute.firewalls", "create delete get list update"},
    {"gce", "compute.networks", "create delete list updatePolicy"},
    {"gce", "compute.subnetworks", "create delete get list use useExternalIp"},
    {"gce", "compute.resourcePolicies", "create delete list use"},
    {"gce", "compute.reservations", "get"},
    {"gce", "compute.instanceTemplates", "create delete list useReadOnly"},
    {"gce", "compute.instanceGroupManagers", "create delete get list update"},
    {"gce", "compute.instanceGroups", "create delete"},
    {"vertex", "aiplatform.customJobs", "cancel create get list", true},
    {"vertex", "aiplatform.locations", "list"},
    {"vertex", "serviceusage.quotas", "get"},
});

/// In the order of their names.
std::vector<Permission> permissions_for(std::span<const spec::Place> places) {
  std::vector<Permission> permissions = rented::permissions_for(needs, places, '.');
  std::ranges::sort(permissions, {}, &Permission::name);
  return permissions;
}

std::string as_strings(std::span<const Permission> permissions, std::string_view separator) {
  std::vector<std::string> quoted;
  quoted.reserve(permissions.size());
  for (const Permission& each : permissions) quoted.push_back(net::json_string(each.name));
  return join(quoted, separator);
}

}  // namespace

std::string role_for(std::span<const spec::Place> places) {
  return fmt::format(R"({{
  "title": "Muster user",
  "stage": "GA",
  "includedPermissions": [
    {}
  ]
}})",
                     as_strings(permissions_for(places), ",\n    "));
}

Result<Finding> examine_permissions(const Project& project, const spec::Place& place) {
  std::vector<Permission> lacking = permissions_for({&place, 1});
  const auto granted = project.session->send(
      {.api = clouds::gcp::resource_manager,
       .action = "projects.testIamPermissions",
       .method = "POST",
       .path = fmt::format("projects/{}:testIamPermissions", project.id),
       .body = fmt::format(R"({{"permissions":[{}]}})", as_strings(lacking, ","))});
  if (!granted) {
    const Error& why = granted.error();
    return fail("they cannot be checked: " + why.what,
                why.hint.empty() ? rented::role_hint(place) : why.hint);
  }
  std::erase_if(lacking, [&](const Permission& each) {
    return std::ranges::count((*granted)["permissions"].children, each.name, &Document::text) > 0;
  });
  return rented::finding_on_lack(lacking, place);
}

}  // namespace muster::targets::gcp
