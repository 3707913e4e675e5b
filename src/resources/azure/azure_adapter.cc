#include "resources/azure/azure_adapter.h"

#include "base/text.h"
#include "clouds/calls.h"
#include "spec/characters.h"
#include "targets/azure/azure_target.h"

namespace muster::resources::azure {

Result<> AzureAdapter::settle(Resource& resource) const {
  resource.scope.emplace("resource_group", "muster-" + resource.region);
  return settle_subscription(resource);
}

/// Azure ignores the case of both.
Result<> read_scope(const Declaration& declaration, Resource& resource) {
  TRY(declaration.copy("subscription", resource.scope, [](const spec::Field& field) {
    return targets::azure::read_subscription(field).map(to_lower);
  }));
  return declaration.copy("resource_group", resource.scope, [](const spec::Field& field) {
    return targets::read_name(field, "", "-_.()", "ml-rg").map(to_lower);
  });
}

Result<std::string> AzureAccount::home_region() const {
  if (!session_) return Unexpected(session_.error());
  const std::string location = (*session_)->settings().default_of("location");
  return location.empty() ? "eastus" : location;
}

Result<> AzureAccount::settle_subscription(Resource& resource) const {
  if (!session_) return Unexpected(session_.error());
  if (!resource.scope.contains("subscription"))
    resource.scope["subscription"] = to_lower(TRY((*session_)->subscription()));
  return {};
}

Result<Subscription> AzureAccount::subscription_of(const Resource& resource) const {
  return session_.map(
      [&](const auto& session) { return Subscription{session, resource.scoped("subscription")}; });
}

std::string id_of(const Resource& resource, const apis::Api& api, const std::string& rest) {
  return Subscription{.id = resource.scoped("subscription")}.group(
             resource.scoped("resource_group")) +
         api.path(rest);
}

std::string group_in(const std::string& id) {
  const std::vector<std::string_view> parts = split(id, '/');
  return parts.size() > 4 ? to_lower(parts[4]) : "";
}

Sighting sighting_of(const Document& found) {
  Sighting seen{.owner = found["tags"][owner_tag].text,
                .settings = {{"region", to_lower(found["location"].text)}}};
  const Document& properties = found["properties"];
  const std::string& state = properties["provisioningState"].text;
  if (spec::is_listed(state, "Failed Canceled")) {
    seen.condition = Sighting::Condition::broken;
    seen.trouble = printable(properties["provisioningErrors"][""]["error"]["message"].text);
    if (seen.trouble.empty()) seen.trouble = "Azure gives no reason";
  } else if (state != "Succeeded") {
    seen.condition = Sighting::Condition::changing;
  }
  return seen;
}

std::string AzureAdapter::with_own_tag(const Document& held, Settings more) const {
  more[owner_tag] = installation();
  for (const Document& each : held.children) more.emplace(each.name, each.text);
  return clouds::json_of({more.begin(), more.end()});
}

Result<> AzureAdapter::make_group(const Resource& resource) const {
  const Subscription subscription = TRY(subscription_of(resource));
  const std::string id = subscription.group(resource.scoped("resource_group"));
  if (!TRY(subscription.find(apis::resources, id)).children.empty()) return {};
  return complete(resource,
                  {apis::resources, "PUT", id, clouds::json_of({{"location", resource.region}})});
}

Result<> AzureAccount::complete(const Resource& resource, const Call& call) const {
  return apis::complete(*TRY(subscription_of(resource)).session, call, patience);
}

Result<std::vector<Resource>> AzureAdapter::search_in(Resource pattern, const apis::Api& api,
                                                      std::string_view type) const {
  TRY(settle_subscription(pattern));
  const Subscription subscription = TRY(subscription_of(pattern));
  std::vector<Resource> found;
  for (const Document& each :
       TRY(subscription.session->list({api, "GET", subscription.scope() + api.path(type)}))) {
    const Document& tags = each["tags"];
    if (tags[owner_tag].text.empty() || to_lower(each["location"].text) != pattern.region) continue;
    pattern.name = tags[name_tag].text.empty() ? to_lower(each["name"].text) : tags[name_tag].text;
    pattern.scope["resource_group"] = group_in(each["id"].text);
    found.push_back(pattern);
  }
  return found;
}

}  // namespace muster::resources::azure
