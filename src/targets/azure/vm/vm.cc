#include "targets/azure/vm/vm.h"

#include <array>

#include <fmt/core.h>

#include "base/codec.h"
#include "base/text.h"
#include "targets/azure/permissions.h"
#include "targets/azure/quota.h"
#include "targets/azure/vm/instances.h"
#include "targets/azure/vm/site.h"
#include "targets/azure/vm/tenancy.h"
#include "targets/rented/labels.h"
#include "targets/rented/machine_target.h"
#include "targets/rented/rented_kind.h"

namespace muster::targets::azure::vm {
namespace {

using namespace std::chrono_literals;

constexpr int largest_placement_group = 100;
constexpr Millis removal_patience = 30min;
constexpr const char* assigning = "Microsoft.Authorization/roleAssignments/write";
constexpr const char* deleting = "Microsoft.Resources/subscriptions/resourceGroups/delete";

Result<Record> record_of(const Lease& lease) {
  return lease.record.empty() ? Record{} : decode_json<Record>(lease.record);
}

class VmTarget final : public rented::MachineTarget<AzureTarget> {
 public:
  VmTarget(spec::Place place, spec::Block defaults, const Setting& setting)
      : MachineTarget(std::move(place), std::move(defaults), setting) {}

  Result<> check(const spec::Job& job) const override {
    const Options options = options_of(job);
    TRY(check_machines(options.has("boot_image") ? "" : "azure-vm.boot_image"));
    if (rented::is_reached_from_within(options) && !options.has("subnet")) {
      return bad_input("machines that are reached by their private addresses need a `subnet`",
                       "name one that you, or the `jump_host`, can reach");
    }
    if (place_.rental && place_.rental->fabric == "infiniband" &&
        job.nodes > largest_placement_group) {
      return bad_input(fmt::format("InfiniBand links at most {} machines of a scale set",
                                   largest_placement_group));
    }
    return rented::check_results_outlive_machines(job);
  }

  Result<std::vector<Request>> requests(const spec::Job& job) const override {
    const Options options = options_of(job);
    const Lease lease = example_lease(job);
    Record record{.account = {options.one("subscription", "<subscription>")},
                  .site = planned_site(lease, job, options)};
    const Definitions define(lease, record);
    record.identity = {options.one("identity", define.identity_id()), "<client>", "<principal>"};
    if (record.site.follows_user) record.site.ssh_from = {"<your address>"};

    std::vector<Call> calls{define.group()};
    if (!options.has("identity")) {
      calls.insert(calls.end(), {define.identity(), define.role(), define.assignment()});
    }
    calls.insert(calls.end(), {define.deadline(), define.firewall(record.site.ssh_from)});
    if (!options.has("subnet")) calls.push_back(define.network());
    calls.push_back(define.scale_set(options, "<the boot script>", "<the run's key>"));
    std::vector<Request> requests;
    std::ranges::transform(calls, std::back_inserter(requests), as_request);
    return requests;
  }

  Result<Progress> acquire(const Lease& lease, const Launch& launch) const override {
    if (lease.record.empty()) return look_around(lease, launch.job).map_error(as_refusal);
    Tenancy tenancy = TRY(tenancy_of(lease));
    return advance_launch(tenancy, launch.job, options_of(launch.job));
  }

  Result<Progress> release(const Lease& lease) const override {
    if (lease.record.empty()) return Progress{.lease = lease, .billing_began = 0ms};
    Tenancy tenancy = TRY(tenancy_of(lease));
    return advance_release(tenancy);
  }

  Result<Progress> discard(const Lease& lease, const Machine& machine) const override {
    if (machine.id.empty()) return Progress{.lease = lease};
    const Tenancy tenancy = TRY(tenancy_of(lease));
    if (!TRY(
            remove_instance(tenancy.subscription, tenancy.definitions().instance_id(machine.id)))) {
      return Progress{.lease = lease, .waiting_for = "deleting " + machine.name};
    }
    return parted_with(lease, machine);
  }

  Result<std::optional<Error>> ending_of(const Lease& lease,
                                         const Machine& machine) const override {
    const Tenancy tenancy = TRY(tenancy_of(lease));
    if (TRY(is_alive(tenancy.subscription, tenancy.definitions().instance_id(machine.id)))) {
      if (machine.id == lease.machines.front().id) TRY(follow_user(tenancy));
      return std::nullopt;
    }
    if (has_last_word(tenancy.bucket(), logins_, lease, machine)) return std::nullopt;
    return Error{Remedy::retry, is_spot() ? "Azure has evicted or ended it" : "Azure has ended it"};
  }

  void adapt(protocol::Assignment& assignment, const Lease& lease,
             const Machine& machine) const override {
    const std::string bucket = record_of(lease).value_or(Record{}).account.bucket;
    wallet_.hand_over(bucket, assignment);
    assignment.farewell = rented::farewell_of(bucket, lease, machine);
    assignment.fabric_ports = fabric_ports_of(lease);
    if (assignment.fabric_ports > 0) {
      assignment.fabric_kit = {.script = "/var/lib/muster/fabric.sh",
                               .folders = {"/opt/microsoft"}};
    }
  }

  Result<Census> census(const Lease& lease) const override {
    Census found;
    for (const Instance& each : TRY(instances_of(TRY(tenancy_of(lease)))))
      found[each.name] = {each.state != Instance::State::ended, each.private_address,
                          each.public_address};
    return found;
  }

  Result<Progress> cull(const Lease& lease) const override {
    Tenancy tenancy = TRY(tenancy_of(lease));
    return advance_cull(tenancy);
  }

  Result<Millis> grant(const Lease& lease, std::span<const spec::Job> jobs) const override {
    const Tenancy tenancy = TRY(tenancy_of(lease));
    for (const spec::Job& job : jobs)
      TRY(wallet_.stock(*tenancy.subscription.session, tenancy.record.account.bucket, job));
    return 0ms;
  }

  Result<> let_caller_in(const Lease& lease) const override {
    return follow_user(TRY(tenancy_of(lease)));
  }

  Result<bool> salvage(const Lease& lease, const Machine& machine) const override {
    return has_last_word(TRY(tenancy_of(lease)).bucket(), logins_, lease, machine);
  }

  Result<std::string> handle_of(const Lease& lease, const Machine& machine) const override {
    return TRY(tenancy_of(lease)).definitions().instance_id(machine.id);
  }

 private:
  /// No machine is rented that could not be deleted with the user's laptop shut.
  Result<> settle(spec::Job& job, const Subscription& subscription) const override {
    const Options options = options_of(job);
    if (!options.has("identity")) {
      if (may(subscription, assigning).value_or(true)) return {};
      return fail("you may not give the run's identity its role",
                  fmt::format("ask for {}, or name an `azure-vm.identity` that may delete the "
                              "run's resource group",
                              assigning));
    }
    const std::string identity = options.one("identity");
    if (TRY(identity_may(subscription, identity, deleting))) return {};
    return fail(
        fmt::format("the identity {} could not end the run at its deadline", name_in(identity)),
        fmt::format("give it a role with {} on the subscription", deleting));
  }

  /// The first step of acquiring, which makes nothing but the container.
  Result<Progress> look_around(const Lease& lease, const spec::Job& job) const {
    const Options options = options_of(job);
    Tenancy tenancy{TRY(subscription_for(job)), logins_, wallet_, lease};
    const Subscription& here = tenancy.subscription;
    Record& record = tenancy.record;
    record.site = TRY(find_site(here, lease, job, options));
    record.account = {here.id, TRY(open_bucket(here, options))};
    record.site.machine_life = TRY(wallet_.stock(*here.session, record.account.bucket, job));
    TRY(tenancy.bucket().check_writable(prefix_of(lease)));
    TRY(remember(here));
    reprice(tenancy.lease, here, job);
    tenancy.lease.fabric_ports = fabric_ports_of(lease);
    return tenancy.unbilled("making the run's resource group");
  }

  double extra_usd_per_hour(const spec::Job& job) const override {
    return rented::root_disk_gb(job) * facts().number("disk_usd_gb_month") /
               rented::hours_per_month +
           facts().number("address_usd_hour");
  }

  bool has_own_registry(const Options& options) const override { return options.has("boot_image"); }

  Result<std::string> open_bucket(const Subscription& subscription,
                                  const Options& options) const override {
    if (!options.has("bucket")) return open_own_container(subscription, region_name());
    const Container own(subscription.session, wallet_, "az://" + options.one("bucket"));
    const Result<bool> reached = own.has(rented::tools_folder);
    if (reached) return own.uri();
    if (!has_code(reached.error(), missing_codes)) return Unexpected(reached.error());
    return bad_input(fmt::format("the `bucket` {} does not exist", options.one("bucket")));
  }

  Result<Inventory> belongings(const Subscription& subscription) const override {
    const Call tagged{.api = apis::resources,
                      .path = subscription.scope() + "/resourcegroups",
                      .query = {{"$filter", fmt::format("tagName eq '{}'", rented::lease_label)}}};
    std::vector<Resource> groups;
    for (const Document& each : TRY(subscription.session->list(tagged))) {
      if (!region_name().empty() && each["location"].text != region_name()) continue;
      // A listing by tag leaves the tags out.
      const Document group = TRY(subscription.find(apis::resources, each["id"].text));
      Resource found = rented::resource_of("resource group", each["id"].text, true, group["tags"]);
      if (found.lease == each["name"].text) groups.push_back(std::move(found));
    }
    return Inventory{.resources = std::move(groups)};
  }

  Result<> remove_from(const Subscription& subscription, const Resource& resource) const override {
    const Result<> removal =
        complete(*subscription.session, {apis::resources, "DELETE", resource.id}, removal_patience);
    return removal || has_code(removal.error(), missing_codes) ? Result<>() : removal;
  }

  std::vector<Finding> examine_in(const Subscription& subscription) const override {
    std::string region = region_name();
    if (region.empty()) region = to_lower(subscription.session->settings().default_of("location"));
    if (region.empty()) region = "eastus";
    const auto quota =
        Quotas::read(subscription, apis::compute, net::percent_encoded(region))
            .map([&](const Quotas& all) { return all.describe(region, spot_quota); });
    return {
        finding_on("permissions", examine_permissions(subscription, subscription.scope(), place_),
                   Health::warning),
        finding_on("quota", quota, Health::warning)};
  }

  Result<Tenancy> tenancy_of(const Lease& lease) const {
    Record record = TRY(record_of(lease));
    return Tenancy{TRY(subscription(record.account.subscription)), logins_, wallet_, lease,
                   std::move(record)};
  }
};

Result<std::string> read_image(const spec::Field& field) {
  constexpr const char* example = "microsoft-dsvm:ubuntu-hpc:2404:latest, or an image's id";
  std::string image = TRY(read_name(field, "", "-_.:/", example));
  if (image.starts_with("/subscriptions/") || std::ranges::count(image, ':') == 3) return image;
  return field.refuse(fmt::format("{} is not valid for {}", spec::cite(image), field.name()),
                      fmt::format("write one such as {}", example));
}

Result<std::string> read_container(const spec::Field& field) {
  std::string name = TRY(rented::read_bucket(field, "az", "Blob Storage"));
  if (name.find('@') != std::string::npos) return name;
  return field.refuse("the `bucket` must name its account", "write one such as runs@mystorage");
}

constexpr std::array<Option, 9> options{{
    {"boot_image", read_image},
    {"bucket", read_container},
    {"identity",
     [](const spec::Field& field) {
       return read_id(field, "Microsoft.ManagedIdentity/userAssignedIdentities");
     }},
    {"jump_host", rented::read_jump_host},
    {"public_address", rented::read_switch},
    {"ssh_from", rented::read_range, true},
    {"subnet", read_subnet},
    {"subscription", read_subscription},
    {"user", rented::read_user},
}};

}  // namespace

constinit const Kind kind =
    rented::rented_kind<VmTarget, kind, facts>("azure-vm", "azure", options);

}  // namespace muster::targets::azure::vm
