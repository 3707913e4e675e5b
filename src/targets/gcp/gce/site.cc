#include "targets/gcp/gce/site.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/utc.h"
#include "clouds/calls.h"
#include "spec/characters.h"
#include "targets/gcp/facts.h"
#include "targets/gcp/gce/definitions.h"
#include "targets/gcp/gce/fabric.h"
#include "targets/gcp/gce/operations.h"
#include "targets/gcp/gce/quota.h"
#include "targets/gcp/gcp_target.h"
#include "targets/rented/own_range.h"

namespace muster::targets::gcp::gce {
namespace {

/// Where the tunnels of Identity-Aware Proxy come from.
constexpr const char* tunnel_range = "35.235.240.0/20";

int number_in(const Document& value) { return parse_number<int>(value.text).value_or(0); }

std::string resolve(const std::string& name, const std::string& project,
                    std::string_view collection) {
  if (name.starts_with("projects/")) return name;
  return fmt::format("projects/{}/{}/{}", project, collection, name);
}

Fabric fabric_of(const Lease& lease, const Options& options) {
  const spec::Rental& rental = *lease.place.rental;
  Fabric fabric = fabric_called(rental.fabric);
  if (lease.machines.size() == 1 || rental.gpus == 0 || fabric.networks == 0) return {};
  if (needs_own_kernel(rental, options)) return {};
  fabric.kept = options.one("network");
  return fabric;
}

/// All that is known without asking.
Site planned_site(const std::string& project, const Lease& lease, const spec::Job& job,
                  const Options& options) {
  const std::string region = to_lower(lease.place.path.front());
  const bool can_be_compact =
      spec::is_listed(family_of(*lease.place.rental), facts().text("gce.compact"));
  Site site{.region = region,
            .subnet = resolve(options.one("subnet", "default"), project,
                              fmt::format("regions/{}/subnetworks", region)),
            .is_public = rented::wants_public_address(options),
            .ssh_from = options.all("ssh_from"),
            .image = resolve(options.one("boot_image", facts().text("gce.image")), project,
                             "global/images"),
            .disk_gb = rented::root_disk_gb(job),
            .service_account = options.one("service_account"),
            .fabric = fabric_of(lease, options),
            .is_flex = is_flex(options),
            .is_grouped = options.one("managed_group") == "true"};
  if (lease.place.path.size() > 1) site.zones = {to_lower(lease.place.path[1])};
  // Reserved machines are where they are, and a resize request takes no policy.
  if (can_be_compact && lease.machines.size() > 1 && !site.is_flex && !options.has("reservation")) {
    site.placement = lease.name;
  }
  return site;
}

class Surveyor {
 public:
  Surveyor(const Project& project, const Lease& lease, const Options& options, Site site)
      : project_(project),
        rental_(*lease.place.rental),
        nodes_(static_cast<int>(lease.machines.size())),
        options_(options),
        site_(std::move(site)) {}

  Result<Site> survey(const Environment& env) && {
    TRY(find_zones());
    if (!site_.fabric.kept.empty()) TRY(find_kept_network());
    TRY(find_image());
    // A reservation has been counted against the quota already.
    TRY(options_.has("reservation") ? find_reservation()
                                    : check_quota(project_, site_, rental_, nodes_, true));
    // A network for RDMA belongs to one zone, and so do a queue and a group.
    if (site_.fabric.rdma_ports > 0 || site_.is_flex || site_.is_grouped) site_.zones.resize(1);
    const std::string subnet_range = TRY(find_subnet());
    if (site_.ssh_from.empty() && !options_.has("network_tags")) {
      TRY(find_ssh_source(subnet_range, env));
    }
    if (site_.service_account.empty()) {
      site_.service_account = TRY(get("projects/" + project_.id))["defaultServiceAccount"].text;
    }
    return std::move(site_);
  }

 private:
  /// Empty if it does not exist.
  Result<Document> get(const std::string& path) const {
    return project_.session->send(reading("get", path), missing_codes);
  }

  Result<> find_zones() {
    const std::vector<std::string> named = std::exchange(site_.zones, {});
    const std::string& name = rental_.instance_type;
    for (const Document& scope : TRY(project_.session->list(
             reading("aggregatedList", project_.path("aggregated/machineTypes"),
                     {{"filter", fmt::format("name = \"{}\"", name)},
                      {"returnPartialSuccess", "true"}})))) {
      const Document& type = scope["machineTypes"][""];
      const std::string zone = last_part(scope.name);
      const bool is_wanted =
          named.empty() ? zone.starts_with(site_.region + "-") : zone == named.front();
      if (type.children.empty() || !is_wanted) continue;
      site_.zones.push_back(zone);
      site_.vcpus = number_in(type["guestCpus"]);
      const std::string kind = to_lower(type["architecture"].text);
      if (spec::is_listed(kind, "arm64 x86_64") && kind != rented::own_architecture) {
        return fail(
            fmt::format("{} is not {}, as this Muster's agent is", name, rented::own_architecture));
      }
    }
    std::ranges::sort(site_.zones);
    return site_.zones.empty() ? fail(name + " is not offered there") : Result<>();
  }

  /// Its subnets say in their descriptions what they were made for.
  Result<> find_kept_network() {
    const Fabric& fabric = site_.fabric;
    const Document last = TRY(get(project_.path(fmt::format(
        "regions/{}/subnetworks/{}", site_.region, subnets_of(fabric, fabric.kept).back().name))));
    const Document made = net::parse_json(last["description"].text).value_or(Document{});
    if (made["fabric"].text != fabric.name) {
      return fail(
          fmt::format("the region has no network {} for {}", fabric.kept, rental_.instance_type),
          "apply one with that `instance_type`");
    }
    if (fabric.rdma_ports == 0) return {};
    std::erase_if(site_.zones, [&](const std::string& zone) { return zone != made["zone"].text; });
    if (!site_.zones.empty()) return {};
    return fail(fmt::format("the network {} is in {}", fabric.kept, printable(made["zone"].text)));
  }

  /// A family is settled now, so that a machine which replaces another is its like.
  Result<> find_image() {
    const Document image = TRY(get(site_.image));
    if (image.children.empty()) {
      return fail(fmt::format("the image {} does not exist", site_.image),
                  "Google retires image families: name a current one with `gce.boot_image`");
    }
    site_.image = path_in(image["selfLink"].text);
    site_.disk_gb += std::max(number_in(image["diskSizeGb"]) - rented::system_disk_gb, 0);
    site_.has_gvnic =
        std::ranges::any_of(image["guestOsFeatures"].children,
                            [](const Document& each) { return each["type"].text == "GVNIC"; });
    if (site_.has_gvnic || site_.fabric.name.empty()) return {};
    return fail(fmt::format("{} needs gVNIC, which the `boot_image` lacks", rental_.instance_type));
  }

  /// One that another project shares is named projects/OWNER/reservations/NAME.
  Result<> find_reservation() {
    const std::string given = options_.one("reservation");
    const std::vector<std::string_view> parts = split(given, '/');
    const std::string owner(parts.size() > 1 ? parts[1] : project_.id);
    const std::string name = last_part(given);
    for (const std::string& zone : std::exchange(site_.zones, {})) {
      const Document held =
          TRY(get(fmt::format("projects/{}/zones/{}/reservations/{}", owner, zone, name)));
      if (held.children.empty()) continue;
      site_.zones = {zone};
      return take_reservation(held, owner == project_.id
                                        ? name
                                        : fmt::format("projects/{}/reservations/{}", owner, name));
    }
    return fail(fmt::format("the reservation {} is not there", name));
  }

  Result<> take_reservation(const Document& held, const std::string& name) {
    const auto refuse = [&](const std::string& why) {
      return fail(fmt::format("the reservation {} {}", name, printable(why)));
    };
    const Document& machines = held["specificReservation"];
    const std::string type = last_part(machines["instanceProperties"]["machineType"].text);
    if (!type.empty() && type != rental_.instance_type) return refuse("is for " + type);
    if (held["status"].text != "READY") return refuse("is " + to_lower(held["status"].text));
    const int free = number_in(machines["count"]) - number_in(machines["inUseCount"]);
    if (free < nodes_) return refuse("has room for only " + counted(free, "machine"));

    site_.reservation = {.name = held["specificReservationRequired"].text == "true" ? name : "",
                         .binds_machines = held["deploymentType"].text == "DENSE",
                         .ends_at = parse_timestamp(held["deleteAtTime"].text)};
    // Its machines must name its policy, if it has one.
    for (const Document& policy : held["resourcePolicies"].children)
      site_.placement = last_part(policy.text);
    return {};
  }

  /// Gives its range.
  Result<std::string> find_subnet() {
    if (site_.subnet.find(fmt::format("/regions/{}/", site_.region)) == std::string::npos) {
      return fail("the `subnet` is in another region");
    }
    const Document subnet = TRY(get(site_.subnet));
    if (subnet.children.empty()) {
      return fail(fmt::format("the region has no subnet called {}", last_part(site_.subnet)),
                  "name one with `gce.subnet`");
    }
    site_.network = path_in(subnet["network"].text);
    std::string range = subnet["ipCidrRange"].text;
    if (!range.starts_with(site_.fabric.range)) return range;
    if (!site_.fabric.kept.empty()) return fail("the `subnet` and the `network` share addresses");
    site_.fabric.range = "172.20";
    return range;
  }

  Result<> find_ssh_source(const std::string& subnet_range, const Environment& env) {
    if (rented::is_reached_from_within(options_)) {
      site_.ssh_from = {subnet_range, tunnel_range};
      return {};
    }
    const Result<std::string> range = own_range(project_, env);
    if (!range) {
      return fail("cannot tell this machine's public address: " + range.error().what,
                  "give it as `gce.ssh_from`");
    }
    site_.ssh_from = {*range};
    site_.follows_user = true;
    return {};
  }

  const Project& project_;
  const spec::Rental& rental_;
  int nodes_;
  const Options& options_;
  Site site_;
};

}  // namespace

Result<Site> find_site(const Project& project, const Lease& lease, const spec::Job& job,
                       const Options& options, const Environment& env) {
  return Surveyor(project, lease, options, planned_site(project.id, lease, job, options))
      .survey(env);
}

Site example_site(const std::string& project, const Lease& lease, const spec::Job& job,
                  const Options& options) {
  Site site = planned_site(project, lease, job, options);
  if (site.zones.empty()) site.zones = {"<zone>"};
  site.network = "<the subnet's network>";
  if (site.ssh_from.empty() && !options.has("network_tags")) site.ssh_from = {"<your address>"};
  if (site.service_account.empty()) site.service_account = "<the project's default>";
  if (options.has("reservation")) site.reservation = {.name = options.one("reservation")};
  return site;
}

Result<std::string> own_range(const Project& project, const Environment& env) {
  return rented::own_range(project.session->world(), env, facts());
}

}  // namespace muster::targets::gcp::gce
