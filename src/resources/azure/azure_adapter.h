#pragma once

#include "resources/adapter.h"
#include "targets/azure/subscription.h"

namespace muster::resources::azure {

namespace apis = clouds::azure;
using clouds::azure::Call;
using net::Document;
using targets::azure::Subscription;

/// For what cannot have its own name at Azure.
inline constexpr const char* name_tag = "muster-name";

/// A resource's scope has its `subscription` and its `resource_group`.
Result<> read_scope(const Declaration& declaration, Resource& resource);
/// `rest` follows the provider's name.
std::string id_of(const Resource& resource, const apis::Api& api, const std::string& rest);
std::string group_in(const std::string& id);
/// With the owner and the condition.
Sighting sighting_of(const Document& found);

/// The caller's.
class AzureAccount {
 public:
  explicit AzureAccount(const Environment& env) : session_(apis::Session::of(env)) {}

  /// The Azure CLI's default location, or else eastus.
  Result<std::string> home_region() const;
  Result<> settle_subscription(Resource& resource) const;
  Result<Subscription> subscription_of(const Resource& resource) const;
  Result<> complete(const Resource& resource, const Call& call) const;

 private:
  Result<std::shared_ptr<const apis::Session>> session_;
};

class AzureAdapter : public Adapter, protected AzureAccount {
 public:
  explicit AzureAdapter(const Scene& scene) : Adapter(scene), AzureAccount(env()) {}

  /// The group is Muster's own in the region, unless one is named.
  Result<> settle(Resource& resource) const override;

 protected:
  /// `held` with ours, as JSON.
  std::string with_own_tag(const Document& held, Settings more = {}) const;
  /// Does nothing if it exists. A group is never removed, since others may have put things there.
  Result<> make_group(const Resource& resource) const;
  /// What carries our tag in the region of `pattern`, among all of that type in the subscription.
  /// Each is named by its tag `muster-name`, if it has one.
  Result<std::vector<Resource>> search_in(Resource pattern, const apis::Api& api,
                                          std::string_view type) const;
};

}  // namespace muster::resources::azure
