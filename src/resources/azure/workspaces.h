#pragma once

#include "resources/azure/azure_adapter.h"
#include "targets/azure/ml/workspace.h"

/// For what lies in a workspace of Azure ML, and has that in its scope.
namespace muster::resources::azure {

Result<> read_workspace(const Declaration& declaration, Resource& resource);
/// Blocks. What is left out is as for a job: the config's, or else the Azure CLI's.
Result<> settle_workspace(const Scene& scene, const AzureAccount& account, Resource& resource);
std::string workspace_id(const Resource& resource);

/// Blocks. One like `pattern` for each item of that collection, in each workspace of its region.
Result<std::vector<Resource>> search_workspaces(const AzureAccount& account, Resource pattern,
                                                const std::string& collection);

}  // namespace muster::resources::azure
