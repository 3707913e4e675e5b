#include "targets/azure/azure_target.h"

#include <fmt/core.h>

#include "base/text.h"
#include "clouds/azure/prices.h"
#include "spec/characters.h"
#include "storage/bucket_uri.h"
#include "targets/azure/permissions.h"
#include "targets/rented/accounts.h"
#include "targets/rented/preparing.h"

namespace muster::targets::azure {

AzureTarget::AzureTarget(spec::Place place, spec::Block defaults, const Setting& setting)
    : RentedTarget(std::move(place), std::move(defaults), setting),
      wallet_(setting.home.target("azure") / "passes") {}

Result<std::shared_ptr<const apis::Session>> AzureTarget::session() const {
  const std::scoped_lock lock(mutex_);
  if (!session_) session_ = TRY(apis::Session::of(env_));
  return session_;
}

Result<Subscription> AzureTarget::subscription(const std::string& id) const {
  const std::shared_ptr<const apis::Session> own = TRY(session());
  const std::string chosen = id.empty() ? TRY(own->subscription()) : id;
  return Subscription{own, chosen};
}

Result<> AzureTarget::remember(const Subscription& subscription) const {
  TRY(make_folder(folder_ / "subscriptions" / subscription.id));
  return remember_region();
}

/// A node would find this out too, but only once it is paid for.
Result<> AzureTarget::check_location(const std::string& location, Access access,
                                     const Subscription& subscription) const {
  const std::optional<ContainerName> name = ContainerName::of(location);
  if (!name || has_own_key(subscription.session->settings(), *name)) return {};
  TRY(wallet_.renew(*subscription.session, *name, access));
  const Container container(subscription.session, wallet_, location, access);
  const std::string key = storage::BucketUri::parse(location).value_or(storage::BucketUri{}).key;
  const Result<bool> has_files = container.has(key);
  if (!has_files && has_code(has_files.error(), missing_codes)) {
    return rented::no_such_bucket(container.uri());
  }
  if (!has_files) return Unexpected(has_files.error());
  if (access == Access::write) return container.check_writable(key.empty() ? "" : key + "/");
  return *has_files ? Result<>() : rented::empty_input(location);
}

Result<> AzureTarget::prepare(spec::Job& job) const {
  TRY(rented::require_rclone(env_));
  const Options options = options_of(job);
  const Subscription here = TRY(subscription_for(job));
  TRY(here.session->token(apis::Audience::management));
  TRY(settle(job, here));
  if (rented::has_unpinned_image(job)) {
    TRY(rented::pin_image(
        job, {.digest = find_digest(here.session->world(), clouds::ImageName::parse(job.image),
                                    rented::login_of(job, env_)),
              .is_private = job.registry_auth.has_value(),
              .may_be_on_machines = has_own_registry(options)}));
  }
  TRY(check_location(job.checkpoints, Access::write, here));
  TRY(check_location(job.outputs, Access::write, here));
  for (const protocol::Input& input : job.inputs)
    TRY(check_location(input.from, Access::read, here));
  if (!rented::lacks_locations(job)) return {};
  rented::give_default_locations(
      job, TRY(open_bucket(here, options).map_error(rented::as_refusal_unless_bad_input)));
  return {};
}

Result<std::string> AzureTarget::own_bucket(const spec::Job& job) const {
  return open_bucket(TRY(subscription_for(job)), options_of(job));
}

std::optional<Environment> AzureTarget::renewal(const Lease& lease,
                                                const Environment& caller) const {
  const std::string id =
      net::parse_json(lease.record).value_or(Document{})["account"]["subscription"].text;
  if (id.empty()) return std::nullopt;
  return rented::renewed(env_, caller, apis::credential_variables(), [&](const Environment& env) {
    const Call look{.api = apis::subscriptions, .path = "/subscriptions/" + id};
    return apis::Session::of(env)
        .and_then([&](const auto& each) { return each->send(look); })
        .has_value();
  });
}

void AzureTarget::reprice(Lease& lease, const Subscription& subscription,
                          const spec::Job& job) const {
  const spec::Rental& rental = *place_.rental;
  if (!rental.spot || rental.most_usd_per_hour <= rental.usd_per_hour) return;
  const clouds::Shape shape{.instance_type = rental.instance_type, .regions = {region_name()}};
  const auto quotes = apis::fetch_prices(subscription.session->world(), env_, {&shape, 1});
  if (!quotes || quotes->all.empty()) return;
  if (const std::optional<double> usd = quotes->all.front().spot_usd_per_hour) {
    lease.usd_per_hour = (*usd + extra_usd_per_hour(job)) * job.nodes;
  }
}

Result<> AzureTarget::check_machines(std::string_view image_field) const {
  if (!zone_name().empty()) return bad_input("Azure chooses the zone itself", "leave it out");
  const std::optional<spec::Rental>& rental = place_.rental;
  if (image_field.empty() || !rental || rental->gpus == 0 ||
      !spec::is_listed(rental->gpu_model, facts().text(place_.target + ".image_lacks"))) {
    return {};
  }
  return bad_input(fmt::format("the default image cannot use a {}", rental->gpu_model),
                   fmt::format("name one that can with `{}`", image_field));
}

std::string AzureTarget::policy(std::span<const spec::Place> places) const {
  // It is printed without the network.
  const apis::Settings settings(env_);
  std::string id = options_of({}).one("subscription", settings.variable("AZURE_SUBSCRIPTION_ID"));
  if (id.empty()) id = settings.cli_subscription()["id"].text;
  return role_for(places, id.empty() ? "<subscription>" : id);
}

Inventory AzureTarget::inventory() const {
  const auto usual = subscription_for({}).map([](const Subscription& own) { return own.id; });
  return rented::inventory_of_accounts(usual, folder_ / "subscriptions",
                                       [&](const std::string& id) -> Result<Inventory> {
                                         return belongings(TRY(subscription(id)));
                                       });
}

Result<> AzureTarget::remove(const Resource& resource) const {
  const std::vector<std::string_view> parts = split(resource.id, '/');
  if (parts.size() < 3) return fail(resource.id + " names no subscription");
  return remove_from(TRY(subscription(std::string(parts[2]))), resource);
}

std::vector<Finding> AzureTarget::examine() const {
  const Result<Subscription> here = subscription_for({});
  const auto token = here.and_then(
      [](const Subscription& each) { return each.session->token(apis::Audience::management); });
  if (!token) return {finding_on("identity", Unexpected(token.error()), Health::error)};
  const Finding identity{.detail = fmt::format("{}, from {}; subscription {}", token->owner(),
                                               token->origin, here->id)};
  std::vector<Finding> findings = examine_in(*here);
  findings.insert(findings.begin(), finding_on("identity", identity, Health::error));
  return findings;
}

Result<std::string> read_subscription(const spec::Field& field) {
  std::string id = to_lower(trim(TRY(field.text())));
  if (apis::is_guid(id)) return id;
  return field.refuse(fmt::format("{} is not the id of a subscription", spec::cite(id)),
                      "`az account list` shows the id of each, beside its name");
}

Result<std::string> read_id(const spec::Field& field, std::string_view type) {
  const std::string example =
      fmt::format("/subscriptions/ID/resourceGroups/GROUP/providers/{}/NAME", type);
  std::string id = TRY(read_name(field, "/subscriptions/", "-_./", example));
  const std::string ending = fmt::format("/{}/{}", name_in(type), name_in(id));
  if (to_lower(id).ends_with(to_lower(ending)) && id.find("..") == std::string::npos) return id;
  return field.refuse(fmt::format("{} is not valid for {}", spec::cite(id), field.name()),
                      "write one such as " + example);
}

int fabric_ports_of(const Lease& lease) {
  if (lease.standing && !lease.record.empty()) return lease.fabric_ports;  // Whatever its size now.
  const spec::Rental& rental = *lease.place.rental;
  if (rental.fabric != "infiniband" || rental.gpus == 0 || lease.machines.size() == 1) return 0;
  // The later sizes have one for each GPU.
  return spec::is_listed(rental.instance_type, facts().text("one_infiniband_port"))
             ? 1
             : rental.gpus_fitted;
}

Result<> excuse(const Result<>& removal, Millis tried, Lease& lease) {
  if (removal || has_code(removal.error(), missing_codes)) return {};
  const Error& why = removal.error();
  return rented::excuse(why, has_code(why, apis::forbidden_codes), tried, lease);
}

Request as_request(const Call& call) {
  return {fmt::format("{} {}", call.method, call.link()), call.body};
}

}  // namespace muster::targets::azure
