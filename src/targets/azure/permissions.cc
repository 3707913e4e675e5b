#include "targets/azure/permissions.h"

#include <fnmatch.h>

#include <array>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "targets/rented/permissions.h"

namespace muster::targets::azure {
namespace {

using rented::Need;
using rented::Permission;

constexpr auto needs = std::to_array<Need>({
    {"", "Microsoft.Resources/subscriptions", "read"},
    {"", "Microsoft.Storage/storageAccounts", "read listKeys/action"},
    {"azure-vm", "Microsoft.Storage", "register/action operations/read"},
    {"azure-vm", "Microsoft.Storage/storageAccounts", "write"},
    {"azure-vm", "Microsoft.Storage/storageAccounts/blobServices/containers", "read write"},
    {"azure-vm", "Microsoft.Resources/subscriptions/resourceGroups", "read write delete", true},
    {"azure-vm", "Microsoft.Resources/subscriptions/operationresults", "read"},
    {"azure-vm", "Microsoft.Authorization/roleDefinitions", "read write"},
    {"azure-vm", "Microsoft.Authorization/roleAssignments", "read write"},
    {"azure-vm", "Microsoft.ManagedIdentity", "register/action"},
    {"azure-vm", "Microsoft.ManagedIdentity/userAssignedIdentities", "read write assign/action"},
    {"azure-vm", "Microsoft.Logic", "register/action"},
    {"azure-vm", "Microsoft.Logic/workflows", "read write", true},
    {"azure-vm", "Microsoft.Network", "register/action"},
    {"azure-vm", "Microsoft.Network/locations", "operations/read usages/read"},
    {"azure-vm", "Microsoft.Network/networkSecurityGroups", "read write join/action", true},
    {"azure-vm", "Microsoft.Network/virtualNetworks", "write subnets/read subnets/join/action"},
    {"azure-vm", "Microsoft.Compute",
     "register/action skus/read images/read galleries/images/versions/read"},
    {"azure-vm", "Microsoft.Compute/locations", "operations/read usages/read"},
    {"azure-vm", "Microsoft.Compute/virtualMachineScaleSets",
     "read write networkInterfaces/read publicIPAddresses/read virtualMachines/read "
     "virtualMachines/delete",
     true},
    {"azureml", "Microsoft.MachineLearningServices/locations",
     "computeoperationsstatus/read usages/read vmsizes/read"},
    {"azureml", "Microsoft.MachineLearningServices/workspaces", "read", true},
    {"azureml", "Microsoft.MachineLearningServices/workspaces/datastores",
     "read listsecrets/action"},
    {"azureml", "Microsoft.MachineLearningServices/workspaces/computes", "read write delete"},
    {"azureml", "Microsoft.MachineLearningServices/workspaces/codes/versions", "read write", true},
    {"azureml", "Microsoft.MachineLearningServices/workspaces/environments/versions", "read write"},
    {"azureml", "Microsoft.MachineLearningServices/workspaces/jobs", "read write cancel/action",
     true},
    {"azureml", "Microsoft.MachineLearningServices/workspaces/experiments/runs",
     "read submit/action"},
    {"azureml", "Microsoft.MachineLearningServices/workspaces",
     "*/read codes/write environments/write environments/build/action "
     "environments/readSecrets/action metadata/artifacts/write"},
    {"azureml", "Microsoft.Network/virtualNetworks", "read join/action subnets/join/action"},
});

std::vector<Permission> actions_for(std::span<const spec::Place> places) {
  return rented::permissions_for(needs, places, '/');
}

bool is_among(const std::string& action, const Document& patterns) {
  return std::ranges::any_of(patterns.children, [&](const Document& pattern) {
    return ::fnmatch(pattern.text.c_str(), action.c_str(), FNM_CASEFOLD) == 0;
  });
}

/// What one role leaves out, another may allow.
bool allow(const std::vector<Document>& roles, const std::string& action) {
  return std::ranges::any_of(roles, [&](const Document& role) {
    return is_among(action, role["actions"]) && !is_among(action, role["notActions"]);
  });
}

Result<std::vector<Document>> own_roles(const Subscription& subscription,
                                        const std::string& scope) {
  return subscription.session->list(
      {.api = apis::authorization, .path = scope + apis::authorization.path("permissions")});
}

}  // namespace

Result<bool> may(const Subscription& subscription, const std::string& action) {
  return allow(TRY(own_roles(subscription, subscription.scope())), action);
}

Result<bool> identity_may(const Subscription& subscription, const std::string& identity,
                          const std::string& action) {
  const apis::Session& session = *subscription.session;
  const std::string principal =
      TRY(session.send({apis::identities, "GET", identity}))["properties"]["principalId"].text;
  const Call assignments{.api = apis::authorization,
                         .path = subscription.scope() + apis::authorization.path("roleAssignments"),
                         .query = {{"$filter", fmt::format("assignedTo('{}')", principal)}}};
  for (const Document& each : TRY(session.list(assignments))) {
    const Document& assignment = each["properties"];
    if (to_lower(assignment["scope"].text).find("/resourcegroups/") != std::string::npos) continue;
    const Document role =
        TRY(session.send({apis::authorization, "GET", assignment["roleDefinitionId"].text}));
    if (allow(role["properties"]["permissions"].children, action)) return true;
  }
  return false;
}

std::string role_for(std::span<const spec::Place> places, std::string_view subscription) {
  nlohmann::ordered_json role{{"Name", "Muster user"}, {"Description", "Runs jobs with Muster."}};
  for (const Permission& action : actions_for(places)) role["Actions"].push_back(action.name);
  role["AssignableScopes"] = {fmt::format("/subscriptions/{}", subscription)};
  return role.dump(2, ' ', false, nlohmann::json::error_handler_t::replace);
}

Result<Finding> examine_permissions(const Subscription& subscription, const std::string& scope,
                                    const spec::Place& place) {
  const std::vector<Document> roles = TRY(own_roles(subscription, scope));
  std::vector<Permission> lacking = actions_for({&place, 1});
  std::erase_if(lacking, [&](const Permission& each) { return allow(roles, each.name); });
  return rented::finding_on_lack(lacking, place);
}

}  // namespace muster::targets::azure
