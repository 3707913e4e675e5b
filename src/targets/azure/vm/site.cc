#include "targets/azure/vm/site.h"

#include <fmt/core.h>

#include "base/text.h"
#include "clouds/calls.h"
#include "targets/azure/quota.h"
#include "targets/rented/own_range.h"
#include "targets/rented/settings.h"

namespace muster::targets::azure::vm {
namespace {

std::string capability(const Document& size, std::string_view name) {
  for (const Document& each : size["capabilities"].children) {
    if (each["name"].text == name) return to_lower(each["value"].text);
  }
  return {};
}

Result<Document> find_size(const Subscription& subscription, const std::string& region,
                           const spec::Rental& rental) {
  const std::string& name = rental.instance_type;
  const Call skus{.api = {apis::compute.provider, "2021-07-01"},
                  .path = subscription.scope() + apis::compute.path("skus"),
                  .query = {{"$filter", fmt::format("location eq '{}'", region)}}};
  for (const Document& size : TRY(subscription.session->list(skus))) {
    if (size["resourceType"].text != "virtualMachines" || size["name"].text != name) continue;
    // One of a zone leaves the others.
    if (std::ranges::any_of(size["restrictions"].children,
                            [](const Document& each) { return each["type"].text == "Location"; })) {
      return fail(name + " is closed to this subscription there",
                  "ask Azure's support for access to that size and region");
    }
    if (rental.spot && capability(size, "LowPriorityCapable") == "false") {
      return fail(name + " is not offered on spot");
    }
    return size;
  }
  return fail(name + " is not offered there");
}

Result<> check_quota(const Subscription& subscription, const Site& site, const Document& size,
                     const Lease& lease) {
  const auto count = static_cast<int>(lease.machines.size());
  const int vcpus = count * parse_number<int>(capability(size, "vCPUs")).value_or(0);
  const Quotas cores = Quotas::read(subscription, apis::compute, site.region).value_or(Quotas());
  // Spot machines count against one quota of their own, whatever their family.
  if (lease.place.rental->spot) {
    TRY(cores.require(spot_quota, vcpus, "vCPUs"));
  } else {
    TRY(cores.require(size["family"].text, vcpus, "vCPUs"));
    TRY(cores.require("cores", vcpus, "vCPUs"));
  }
  if (!site.is_public) return {};
  return Quotas::read(subscription, apis::network, site.region)
      .value_or(Quotas())
      .require("IPv4StandardSkuPublicIpAddresses", count, "addresses");
}

}  // namespace

Site planned_site(const Lease& lease, const spec::Job& job, const Options& options) {
  return {.region = to_lower(lease.place.path.front()),
          .subnet = options.one("subnet"),
          .is_public = rented::wants_public_address(options),
          .ssh_from = options.all("ssh_from"),
          .follows_user = !options.has("ssh_from") && !rented::is_reached_from_within(options),
          .disk_gb = rented::root_disk_gb(job)};
}

Result<Site> find_site(const Subscription& subscription, const Lease& lease, const spec::Job& job,
                       const Options& options) {
  Site site = planned_site(lease, job, options);
  const Document size = TRY(find_size(subscription, site.region, *lease.place.rental));
  site.has_premium_disks = capability(size, "PremiumIO") == "true";
  site.has_fast_network = capability(size, "AcceleratedNetworkingEnabled") == "true";
  TRY(check_quota(subscription, site, size, lease));
  // A disk cannot be smaller than its image.
  if (const std::string image = options.one("boot_image");
      to_lower(image).find("/microsoft.compute/images/") != std::string::npos) {
    const Document found = subscription.find(apis::compute, image).value_or(Document{});
    const std::string& gb = found["properties"]["storageProfile"]["osDisk"]["diskSizeGB"].text;
    site.disk_gb = std::max(site.disk_gb, parse_number<int>(gb).value_or(0));
  }
  if (!site.subnet.empty() && TRY(subscription.find(apis::network, site.subnet)).children.empty()) {
    return fail(fmt::format("the subnet {} does not exist", name_in(site.subnet)));
  }
  if (!site.follows_user) return site;
  const Result<std::string> range = own_range(subscription);
  if (!range) {
    return fail("cannot tell this machine's public address: " + range.error().what,
                "give it as `azure-vm.ssh_from`");
  }
  site.ssh_from = {*range};
  return site;
}

Result<std::string> own_range(const Subscription& subscription) {
  const apis::Session& session = *subscription.session;
  return rented::own_range(session.world(), session.settings().env(), facts());
}

}  // namespace muster::targets::azure::vm
