#include "resources/azure/workspaces.h"

#include "base/text.h"
#include "resources/scene.h"
#include "targets/azure/ml/ml.h"
#include "targets/registry.h"
#include "targets/rented/labels.h"
#include "targets/rented/rented_target.h"

namespace muster::resources::azure {
namespace {

namespace ml = targets::azure::ml;

void put_in(const ml::Workspace& workspace, Resource& resource) {
  resource.scope["resource_group"] = group_in(workspace.id);
  resource.scope["workspace"] = to_lower(apis::name_in(workspace.id));
}

}  // namespace

Result<> read_workspace(const Declaration& declaration, Resource& resource) {
  TRY(read_scope(declaration, resource));
  return declaration.copy("workspace", resource.scope, [](const spec::Field& field) {
    return targets::read_name(field, "", "-_", "ml-workspace").map(to_lower);
  });
}

Result<> settle_workspace(const Scene& scene, const AzureAccount& account, Resource& resource) {
  const spec::Block defaults =
      TRY(targets::rented::defaults_of(ml::kind, TRY(targets::read_config(scene.context()))));
  spec::Block own;
  for (const auto& [key, value] : resource.scope) own[key] = {value};
  const targets::Options options(own, defaults);
  if (options.has("subscription"))
    resource.scope["subscription"] = to_lower(options.one("subscription"));
  TRY(account.settle_subscription(resource));
  const ml::Workspace workspace =
      TRY(ml::find_workspace(TRY(account.subscription_of(resource)), options));
  if (workspace.region != resource.region)
    return bad_input("its workspace is in " + printable(workspace.region), "name that in `where`");
  put_in(workspace, resource);
  return {};
}

std::string workspace_id(const Resource& resource) {
  return id_of(resource, apis::machine_learning, "workspaces/" + resource.scoped("workspace"));
}

Result<std::vector<Resource>> search_workspaces(const AzureAccount& account, Resource pattern,
                                                const std::string& collection) {
  TRY(account.settle_subscription(pattern));
  const Subscription subscription = TRY(account.subscription_of(pattern));
  std::vector<Resource> found;
  for (const ml::Workspace& workspace : TRY(ml::list_workspaces(subscription))) {
    if (workspace.region != pattern.region) continue;
    put_in(workspace, pattern);
    for (const Document& each : TRY(subscription.session->list(
             {apis::machine_learning, "GET", workspace.id + "/" + collection}))) {
      // One that was made for a run is `gc`'s.
      if (each["tags"][targets::rented::lease_label].text.empty())
        found.emplace_back(pattern).name =
            (each["tags"][name_tag].text.empty() ? each["name"] : each["tags"][name_tag]).text;
    }
  }
  return found;
}

}  // namespace muster::resources::azure
