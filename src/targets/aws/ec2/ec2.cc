#include "targets/aws/ec2/ec2.h"

#include <array>

#include <fmt/core.h>

#include "base/codec.h"
#include "base/text.h"
#include "clouds/aws/ecr.h"
#include "net/retry.h"
#include "targets/aws/ec2/belongings.h"
#include "targets/aws/ec2/forms.h"
#include "targets/aws/ec2/quota.h"
#include "targets/aws/ec2/site.h"
#include "targets/aws/ec2/tenancy.h"
#include "targets/aws/facts.h"
#include "targets/aws/roles.h"
#include "targets/rented/machine_target.h"
#include "targets/rented/rented_kind.h"

namespace muster::targets::aws::ec2 {
namespace {

using namespace std::chrono_literals;

/// EC2 stops listing a machine about an hour after its end. One that is younger than this may
/// instead be too new to be listed everywhere.
constexpr Millis surely_listed_age = 5min;
/// The largest types take many minutes to terminate.
constexpr Millis removal_patience = 20min;
constexpr Millis policy_spread_time = 10s;

Result<Record> record_of(const Lease& lease) {
  return lease.record.empty() ? Record{} : decode_json<Record>(lease.record);
}

class Ec2Target final : public rented::MachineTarget<AwsTarget> {
 public:
  Ec2Target(spec::Place place, spec::Block defaults, const Setting& setting)
      : MachineTarget(std::move(place), std::move(defaults), setting) {}

  Result<> check(const spec::Job& job) const override {
    TRY(check_zone("a"));
    const Options options = options_of(job);
    if (options.has("reservation") && job.spot != spec::Spot::never) {
      return bad_input("a `reservation` has no spot machines", "leave out one of the two");
    }
    if (!rented::wants_public_address(options) && !options.has("subnet")) {
      return bad_input("machines with no public address need a `subnet`",
                       "name one from which they can reach S3");
    }
    if (!options.has("ami")) TRY(check_own_images_suit("ec2.ami"));
    return rented::check_results_outlive_machines(job);
  }

  Result<std::vector<Request>> requests(const spec::Job& given) const override {
    const Options options = options_of(given);
    const Lease lease = example_lease(given);
    Record record{
        .site = example_site(lease, given, options),
        .groups = options.all("security_groups"),
        .tags = lease.tags,
        .batch = Batch{.token = lease.name + "-0", .serials = std::vector<int>(given.nodes)}};
    const spec::Job job = with_example_bucket(given, record.account);

    std::vector<Call> calls;
    if (!options.has("instance_profile")) calls = make_role_calls(lease, record, job);
    if (record.site->placement_group == lease.name) calls.push_back(make_placement_group(lease));
    if (record.groups.empty()) {
      record.groups = {"<the new group>"};
      calls.push_back(make_group(lease, *record.site));
      std::ranges::move(open_group(record.groups.front(), *record.site), std::back_inserter(calls));
    }
    if (record.site->needs_addresses()) {
      calls.insert(calls.end(), job.nodes, allocate_address(lease));
    }
    calls.push_back(run_instances(lease, record, options, "<the boot script>"));
    std::vector<Request> requests(calls.size());
    std::ranges::transform(calls, requests.begin(), as_request);
    return requests;
  }

  Result<Progress> acquire(const Lease& lease, const Launch& launch) const override {
    const Options options = options_of(launch.job);
    Tenancy tenancy = TRY(tenancy_of(lease));
    Record& record = tenancy.record;
    Progress progress;
    if (record.site) {
      progress = TRY(advance_launch(tenancy, launch.job, options));
    } else {
      record.site = TRY(
          find_site(tenancy.region, zone_name(), lease, launch.job, options).map_error(as_refusal));
      record.account = TRY(open_account(tenancy.region, options).map_error(as_refusal));
      // One upload then serves all the nodes, and comes before they bill.
      if (launch.job.nodes > 1) {
        const auto tools = stage_rclone(S3Depot(record.account, tenancy.region), env_,
                                        launch.snapshot.parent_path());
        if (tools) record.rclone = uri_of(record.account, *tools + "rclone");
      }
      record.has_own_role = !options.has("instance_profile");
      TRY(remember_region());
      progress = tenancy.progress("making a role and groups for the machines");
      progress.billing_began = 0ms;
    }
    progress.lease.fabric_ports = record.site->efa_cards;
    const spec::Rental& rental = *lease.place.rental;
    if (!record.launched_at && rental.most_usd_per_hour > rental.usd_per_hour) {
      const double usd =
          record.site->subnets.front().spot_usd_per_hour.value_or(rental.most_usd_per_hour);
      progress.lease.usd_per_hour = (usd + extra_usd_per_hour(launch.job)) * launch.job.nodes;
    }
    return progress;
  }

  Result<Progress> release(const Lease& lease) const override {
    if (lease.record.empty()) return Progress{.lease = lease, .billing_began = 0ms};
    Tenancy tenancy = TRY(tenancy_of(lease));
    return advance_release(tenancy);
  }

  /// Its address, if it has one of its own, goes to the next machine or with the lease.
  Result<Progress> discard(const Lease& lease, const Machine& machine) const override {
    Progress progress{.lease = lease};
    if (machine.id.empty()) return progress;
    const Tenancy tenancy = TRY(tenancy_of(lease));
    const std::optional<Instance> instance = TRY(find(tenancy, machine));
    if (instance && !instance->is_given_back()) {
      TRY(terminate(tenancy.region, {&machine.id, 1}));
      progress.waiting_for = "terminating " + machine.name;
      return progress;
    }
    return parted_with(lease, machine);
  }

  Result<std::optional<Error>> ending_of(const Lease& lease,
                                         const Machine& machine) const override {
    const Tenancy tenancy = TRY(tenancy_of(lease));
    const std::optional<Instance> instance = TRY(find(tenancy, machine));
    if (instance && instance->is_alive()) {
      if (machine.id == lease.machines.front().id) TRY(follow_user(tenancy));
      return std::nullopt;
    }
    if (TRY(salvage(lease, machine))) return std::nullopt;
    if (!instance && tenancy.now() < *tenancy.record.launched_at + surely_listed_age) {
      return std::nullopt;
    }
    return Error{Remedy::retry,
                 "EC2 has ended it" +
                     (instance && !instance->reason.empty() ? ": " + instance->reason : "")};
  }

  void adapt(protocol::Assignment& assignment, const Lease& lease,
             const Machine& machine) const override {
    const Account account = record_of(lease).value_or(Record{}).account;
    withhold_keys(assignment, account, env_);
    assignment.farewell = rented::farewell_of(uri_of(account), lease, machine);
    std::optional<protocol::Image>& image = assignment.image;
    if (const auto in_ecr = image && image->username.empty()
                                ? clouds::aws::EcrImage::parse(image->name)
                                : std::nullopt) {
      image->username = "AWS";
      image->password_command =
          "aws ecr get-login-password --region " + shell_quote(in_ecr->region);
    }
  }

  Result<Census> census(const Lease& lease) const override {
    const Tenancy tenancy = TRY(tenancy_of(lease));
    Census found;
    if (tenancy.now() < tenancy.record.launched_at.value_or(Instant()) + surely_listed_age) {
      for (const Machine& machine : lease.machines) found[machine.id] = {};
    }
    found.erase("");
    for (const Instance& each : TRY(list_instances(tenancy.region, belonging_to(lease)))) {
      found[each.id] = {each.is_alive(), each.private_address, each.public_address};
      if (each.is_given_back()) found.erase(each.id);
    }
    return found;
  }

  Result<Progress> cull(const Lease& lease) const override {
    Tenancy tenancy = TRY(tenancy_of(lease));
    return advance_cull(tenancy);
  }

  Result<Millis> grant(const Lease& lease, std::span<const spec::Job> jobs) const override {
    const Tenancy tenancy = TRY(tenancy_of(lease));
    if (!tenancy.record.has_own_role) return 0ms;
    TRY(tenancy.region.send(set_policy(lease, needs_of_machines(lease, tenancy.record, jobs))));
    return policy_spread_time;
  }

  Result<> let_caller_in(const Lease& lease) const override {
    return follow_user(TRY(tenancy_of(lease)));
  }

  Result<bool> salvage(const Lease& lease, const Machine& machine) const override {
    const Tenancy tenancy = TRY(tenancy_of(lease));
    return has_last_word(S3Depot(tenancy.record.account, tenancy.region), logins_, lease, machine);
  }

  Result<std::string> handle_of(const Lease& /*lease*/, const Machine& machine) const override {
    return machine.id;
  }

 private:
  double extra_usd_per_hour(const spec::Job& job) const override {
    return rented::root_disk_gb(job) * facts().number("ec2.disk_usd_gb_month") /
               rented::hours_per_month +
           facts().number("ec2.address_usd_hour");
  }

  Result<std::vector<Resource>> resources_in(const Region& region) const override {
    const Filters ours{{"tag-key", {lease_tag}}};
    std::vector<Resource> resources;
    for (const Instance& each : TRY(list_instances(region, ours))) {
      if (!each.is_given_back()) {
        resources.push_back(resource_of(instance_kind, region, each.id, true, each.tags));
      }
    }
    std::ranges::move(TRY(list_fittings(region, ours)), std::back_inserter(resources));
    return resources;
  }

  Result<> remove_from(const Region& region, const Resource& resource) const override {
    if (resource.kind == instance_kind) return terminate(region, std::array{id_of(resource)});
    return net::poll_until_done(
        region.session->world(), removal_patience, [&]() -> Result<std::string> {
          if (TRY(remove_fitting(region, resource))) return "";
          const auto users = TRY(list_instances(region, belonging_to({.name = resource.lease})));
          if (std::ranges::all_of(users, &Instance::is_given_back)) {
            return "its instances to terminate";
          }
          return fail("an instance still uses it");
        });
  }

  Result<Finding> examine_quota(const Region& region) const override {
    return describe_gpu_quotas(region);
  }

  Result<Tenancy> tenancy_of(const Lease& lease) const {
    Record record = TRY(record_of(lease));
    return Tenancy{TRY(region_of(record.account)), logins_, lease, std::move(record)};
  }

  static Result<std::optional<Instance>> find(const Tenancy& tenancy, const Machine& machine) {
    std::vector<Instance> found =
        TRY(list_instances(tenancy.region, {{"instance-id", {machine.id}}}));
    if (found.empty()) return std::nullopt;
    return std::move(found.front());
  }
};

Result<std::string> read_image(const spec::Field& field) {
  const bool is_parameter = trim(field.value().text()).starts_with('/');
  return read_name(field, is_parameter ? "/" : "ami-", is_parameter ? "/._-" : "-",
                   "ami-0a1b2c3d4e5f67890, or an SSM parameter's path");
}

constexpr std::array<Option, 11> options{{
    {"ami", read_image},
    {"bucket", read_bucket},
    {"instance_profile",
     [](const spec::Field& field) { return read_name(field, "", "+=,.@_-:/", "trainers"); }},
    {"jump_host", rented::read_jump_host},
    {"placement_group",
     [](const spec::Field& field) { return read_name(field, "", "._-", "training"); }},
    {"public_address", rented::read_switch},
    {"reservation",
     [](const spec::Field& field) { return read_name(field, "cr-", "-", "cr-0a1b2c3d4e5f67890"); }},
    {"security_groups", read_security_group, true},
    {"ssh_from", rented::read_range, true},
    {"subnet", read_subnet, true},
    {"user", rented::read_user},
}};

}  // namespace

constinit const Kind kind = rented::rented_kind<Ec2Target, kind, facts>("ec2", "aws", options);

}  // namespace muster::targets::aws::ec2
