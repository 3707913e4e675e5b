#include "targets/gcp/gce/definitions.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/utc.h"
#include "spec/characters.h"
#include "targets/gcp/facts.h"
#include "targets/gcp/gce/fabric.h"
#include "targets/gcp/gce/operations.h"
#include "targets/gcp/labels.h"

namespace muster::targets::gcp::gce {
namespace {

using namespace std::chrono_literals;
using Json = nlohmann::ordered_json;

/// Before the rules that a network usually has, such as the default one's SSH from anywhere.
constexpr int rule_priority = 10;
constexpr Millis shortest_run = 1min;
constexpr Millis shortest_flex_run = 10min;
/// For saving, before the platform takes a machine that the run still wants.
constexpr Millis vacating_time = 10min;
/// A reservation's machines are shut down from so long before its end.
constexpr Millis reservation_ending_time = 30min;
constexpr Millis expiry_tolerance = 1min;
constexpr int spot_notice_seconds = 120;

/// The lease's own networks, subnets and rules.
class Fittings {
 public:
  Fittings(const Lease& lease, const Record& record)
      : lease_(lease), site_(*record.site), project_{.id = record.account.project} {}

  std::vector<std::vector<Call>> all() const {
    std::vector<Call> first = site_.ssh_from.empty() ? std::vector<Call>() : firewall();
    if (site_.placement == lease_.name) {
      first.push_back(insert(regional("resourcePolicies"), "",
                             {{"groupPlacementPolicy", {{"collocation", "COLLOCATED"}}}}));
    }
    if (!site_.fabric.kept.empty()) return {std::move(first)};
    auto [networks, second] =
        make_fabric(site_.fabric, {project_.id, site_.region, site_.zone(), lease_.name,
                                   description_of(lease_.name, lease_.tags)});
    std::ranges::move(networks, std::back_inserter(first));
    return {std::move(first), std::move(second)};
  }

  Json interfaces() const {
    Json first{{"subnetwork", site_.subnet}};
    if (site_.has_gvnic) first["nicType"] = "GVNIC";
    if (site_.is_public)
      first["accessConfigs"] = {{{"type", "ONE_TO_ONE_NAT"}, {"name", "External NAT"}}};
    Json all = Json::array({first});
    const std::string& kept = site_.fabric.kept;
    for (const Subnet& subnet : subnets_of(site_.fabric, kept.empty() ? lease_.name : kept)) {
      all.push_back({{"subnetwork", project_.path(regional("subnetworks/" + subnet.name))},
                     {"nicType", subnet.is_rdma ? "MRDMA" : "GVNIC"}});
    }
    return all;
  }

  Call insert(const std::string& collection, const std::string& suffix, const Json& fields) const {
    Json body{{"name", lease_.name + suffix},
              {"description", description_of(lease_.name, lease_.tags)}};
    body.update(fields);
    return writing("insert", project_.path(collection), body.dump());
  }

 private:
  std::string regional(std::string_view collection) const {
    return fmt::format("regions/{}/{}", site_.region, collection);
  }

  std::vector<Call> firewall() const {
    const auto rule = [&](const char* suffix, int priority, Json fields) {
      fields.update(
          {{"network", site_.network}, {"priority", priority}, {"targetTags", {lease_.name}}});
      return insert("global/firewalls", suffix, fields);
    };
    const Json everything = Json::array({{{"IPProtocol", "all"}}});
    const Json ssh = Json::array({{{"IPProtocol", "tcp"}, {"ports", {"22"}}}});
    return {rule("-peers", rule_priority, {{"sourceTags", {lease_.name}}, {"allowed", everything}}),
            rule("-ssh", rule_priority, {{"sourceRanges", site_.ssh_from}, {"allowed", ssh}}),
            rule("-closed", rule_priority + 1,
                 {{"sourceRanges", {"0.0.0.0/0"}}, {"denied", everything}})};
  }

  const Lease& lease_;
  const Site& site_;
  Project project_;
};

Json duration_of(Millis span) { return {{"seconds", std::to_string(span / 1s)}}; }

/// What `startup.sh` keeps watch on. The platform's deadline cannot be moved while a machine runs.
/// So one whose lease now ends sooner ends itself, and one that is wanted longer gives notice.
Environment timetable(const Lease& lease, const Site& site, std::optional<Instant> deadline) {
  const Instant expiry = lease.tags.expires_at.value_or(Instant::max() - expiry_tolerance);
  const bool ends_itself =
      lease.tags.expires_at && (!deadline || expiry + expiry_tolerance < *deadline);
  std::optional<Instant> taken_at;
  if (deadline && *deadline + expiry_tolerance < expiry) taken_at = deadline;
  if (const auto end = site.reservation ? site.reservation->ends_at : std::nullopt) {
    taken_at = std::min(*end - reservation_ending_time, taken_at.value_or(*end));
  }
  return {{"muster-end-at", ends_itself ? seconds_text(expiry) : "never"},
          {"muster-vacate-at", taken_at ? seconds_text(*taken_at - vacating_time) : "never"}};
}

Json items_of(const Environment& metadata) {
  Json items = Json::array();
  for (const auto& [key, value] : metadata) items.push_back({{"key", key}, {"value", value}});
  return items;
}

Json scheduling(const Lease& lease, const Site& site, const Batch& batch) {
  const spec::Rental& rental = *lease.place.rental;
  const bool is_bound = site.reservation && site.reservation->binds_machines;
  const bool can_migrate = rental.gpus_fitted == 0 && !rental.spot && site.placement.empty();
  Json fields{{"provisioningModel", rental.spot    ? "SPOT"
                                    : site.is_flex ? "FLEX_START"
                                    : is_bound     ? "RESERVATION_BOUND"
                                                   : "STANDARD"},
              {"onHostMaintenance", can_migrate ? "MIGRATE" : "TERMINATE"},
              {"automaticRestart", false},
              {"instanceTerminationAction", "DELETE"}};
  if (site.is_flex) {
    fields["maxRunDuration"] = duration_of(batch.deadline - batch.since);
  } else if (!lease.standing) {
    fields["terminationTime"] = format_utc(batch.deadline);
  } else if (!rental.spot && !is_bound) {
    // Or else the host's maintenance would leave it stopped.
    fields["automaticRestart"] = true;
    fields.erase("instanceTerminationAction");
  } else if (site.is_grouped && rental.spot) {
    fields["instanceTerminationAction"] = "STOP";  // A group takes no other.
  }
  if (rental.spot)
    fields["preemptionNoticeDuration"] = duration_of(std::chrono::seconds(spot_notice_seconds));
  return fields;
}

Json identity(const Site& site, const Options& options) {
  const auto scope = [](const char* name) {
    return fmt::format("https://www.googleapis.com/auth/{}", name);
  };
  // The default account may be the project's editor, so it gets only the APIs that a node calls.
  const Json scopes = options.has("service_account")
                          ? Json::array({scope("cloud-platform")})
                          : Json::array({scope("devstorage.read_write"), scope("compute")});
  return {{"email", site.service_account}, {"scopes", scopes}};
}

/// Types and policies go by their bare names here, unlike in a single insert.
Json properties(const Lease& lease, const Record& record, const Options& options,
                const std::string& boot_script) {
  const spec::Rental& rental = *lease.place.rental;
  const Site& site = *record.site;
  const Json labels = labels_of(lease.name, lease.tags);
  // Machines from a queue start at a time that is not known yet.
  const auto deadline = lease.standing ? std::nullopt : std::optional(record.batch->deadline);
  Environment metadata = site.is_flex ? Environment() : timetable(lease, site, deadline);
  metadata["startup-script"] = boot_script;
  std::vector<std::string> tags = options.all("network_tags");
  tags.push_back(lease.name);

  const Json disk{{"sourceImage", site.image},
                  {"diskSizeGb", std::to_string(site.disk_gb)},
                  {"diskType", needs_hyperdisk(rental) ? "hyperdisk-balanced" : "pd-balanced"},
                  {"labels", labels}};
  Json fields{{"machineType", rental.instance_type},
              {"labels", labels},
              {"tags", {{"items", tags}}},
              {"disks", {{{"boot", true}, {"autoDelete", true}, {"initializeParams", disk}}}},
              {"networkInterfaces", Fittings(lease, record).interfaces()},
              {"serviceAccounts", Json::array({identity(site, options)})},
              {"scheduling", scheduling(lease, site, *record.batch)},
              {"metadata", {{"items", items_of(metadata)}}}};
  if (rental.gpus_fitted > 0 &&
      spec::is_listed(family_of(rental), facts().text("gce.attaches_gpus"))) {
    fields["guestAccelerators"] = {
        {{"acceleratorType", facts().text("gce.accelerator." + rental.gpu_model)},
         {"acceleratorCount", rental.gpus_fitted}}};
  }
  if (!site.placement.empty()) fields["resourcePolicies"] = {site.placement};
  if (site.is_flex) fields["reservationAffinity"] = {{"consumeReservationType", "NO_RESERVATION"}};
  if (site.reservation && !site.reservation->name.empty()) {
    fields["reservationAffinity"] = {{"consumeReservationType", "SPECIFIC_RESERVATION"},
                                     {"key", "compute.googleapis.com/reservation-name"},
                                     {"values", {site.reservation->name}}};
  }
  return fields;
}

std::string zonal(const Record& record, std::string_view collection) {
  return fmt::format("projects/{}/zones/{}/{}", record.account.project, record.site->zone(),
                     collection);
}

std::string groups_in(const Site& site) {
  return fmt::format("zones/{}/instanceGroupManagers", site.zone());
}

/// With its template. It is empty, and brings back no machine that has ended.
std::vector<Call> make_group(const Lease& lease, const Record& record, const std::string& suffix,
                             const Json& machine) {
  const Fittings own(lease, record);
  const Json group{{"instanceTemplate", template_path(record, lease.name + suffix)},
                   {"baseInstanceName", lease.name + suffix},
                   {"targetSize", 0},
                   {"instanceLifecyclePolicy", {{"defaultActionOnFailure", "DO_NOTHING"}}}};
  return {own.insert("global/instanceTemplates", suffix, {{"properties", machine}}),
          own.insert(groups_in(*record.site), suffix, group)};
}

std::vector<Call> order_in_group(const Lease& lease, const Record& record, const Json& machine) {
  std::vector<Call> calls =
      record.launched_at ? std::vector<Call>() : make_group(lease, record, "", machine);
  Json instances = Json::array();
  for (std::size_t i = 1; i <= record.batch->serials.size(); ++i)
    instances.push_back({{"name", fmt::format("{}-{:04}", record.batch->name, i)}});
  calls.push_back(writing("createInstances", group_path(record, lease.name) + "/createInstances",
                          Json{{"instances", instances}}.dump()));
  return calls;
}

}  // namespace

std::vector<std::vector<Call>> make_fittings(const Lease& lease, const Record& record) {
  return Fittings(lease, record).all();
}

std::string product_of(const Call& call) {
  return call.path + "/" + net::parse_json(call.body).value_or(Document{})["name"].text;
}

std::string ssh_rule_path(const Lease& lease, const Record& record) {
  return fmt::format("projects/{}/global/firewalls/{}-ssh", record.account.project, lease.name);
}

Call allow_ssh_from(const Lease& lease, const Record& record,
                    const std::vector<std::string>& ranges) {
  return writing("patch", ssh_rule_path(lease, record), Json{{"sourceRanges", ranges}}.dump());
}

std::string batch_name(const Lease& lease, int number) {
  return fmt::format("{}-{}", lease.name, number);
}

std::string template_path(const Record& record, const std::string& batch) {
  return fmt::format("projects/{}/global/instanceTemplates/{}", record.account.project, batch);
}

std::string group_path(const Record& record, const std::string& batch) {
  return zonal(record, "instanceGroupManagers/" + batch);
}

std::string resize_request_path(const std::string& group_path) {
  return group_path + "/resizeRequests/" + last_part(group_path);
}

std::vector<Call> order_machines(const Lease& lease, const Record& record, const Options& options,
                                 const std::string& boot_script) {
  const Batch& batch = *record.batch;
  const Json machine = properties(lease, record, options, boot_script);
  if (record.site->is_grouped) return order_in_group(lease, record, machine);
  if (!record.site->is_flex) {
    const std::string count = std::to_string(batch.serials.size());
    const Json body{{"count", count},
                    {"minCount", count},
                    {"namePattern", batch.name + "-####"},
                    {"instanceProperties", machine}};
    return {writing("bulkInsert", zonal(record, "instances/bulkInsert"), body.dump())};
  }

  // Only a group's resize request waits for all the machines at once.
  const Fittings own(lease, record);
  const std::string suffix = batch.name.substr(lease.name.size());
  const std::string groups = groups_in(*record.site);
  Call request = own.insert(fmt::format("{}/{}/resizeRequests", groups, batch.name), suffix,
                            {{"resizeBy", batch.serials.size()},
                             {"requestedRunDuration", duration_of(batch.deadline - batch.since)}});
  request.action = "instanceGroupManagerResizeRequests.insert";
  std::vector<Call> calls = make_group(lease, record, suffix, machine);
  calls.push_back(std::move(request));
  return calls;
}

Call delete_members(const Lease& lease, const Record& record,
                    const std::vector<std::string>& names) {
  Json instances = Json::array();
  for (const std::string& name : names)
    instances.push_back(fmt::format("zones/{}/instances/{}", record.site->zone(), name));
  return writing("deleteInstances", group_path(record, lease.name) + "/deleteInstances",
                 Json{{"instances", instances}, {"skipInstancesOnValidationError", true}}.dump());
}

Instant deadline_for(const Lease& lease, const Site& site, Instant now) {
  const Hours longest(
      24 * facts().number(site.is_flex ? "gce.longest_flex_run_days" : "gce.longest_run_days"));
  const Instant earliest = now + (site.is_flex ? shortest_flex_run : shortest_run);
  Instant latest = now + std::chrono::floor<Millis>(longest);
  if (site.reservation) latest = std::min(latest, site.reservation->ends_at.value_or(latest));
  latest = std::max(latest, earliest);
  return std::clamp(lease.tags.expires_at.value_or(latest), earliest, latest);
}

std::vector<Call> bring_up_to_date(const Instance& instance, const Lease& lease, const Site& site) {
  // Each call replaces all the old values, and the user or Google may have added some.
  const auto over = [](Environment wanted, const Environment& held) {
    wanted.insert(held.begin(), held.end());
    return wanted;
  };
  std::vector<Call> calls;
  const Environment metadata = over(timetable(lease, site, instance.deadline), instance.metadata);
  if (metadata != instance.metadata) {
    const Json body{{"fingerprint", instance.metadata_fingerprint}, {"items", items_of(metadata)}};
    calls.push_back(writing("setMetadata", instance.path + "/setMetadata", body.dump()));
  }
  const Environment labels = over(labels_of(lease.name, lease.tags), instance.labels);
  if (labels != instance.labels) {
    const Json body{{"labelFingerprint", instance.label_fingerprint}, {"labels", labels}};
    calls.push_back(writing("setLabels", instance.path + "/setLabels", body.dump()));
  }
  return calls;
}

}  // namespace muster::targets::gcp::gce
