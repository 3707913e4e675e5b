#include "targets/gcp/gce/gce.h"

#include <array>

#include <fmt/core.h>

#include "base/codec.h"
#include "targets/gcp/facts.h"
#include "targets/gcp/gce/belongings.h"
#include "targets/gcp/gce/boot_script.h"
#include "targets/gcp/gce/definitions.h"
#include "targets/gcp/gce/operations.h"
#include "targets/gcp/gce/quota.h"
#include "targets/gcp/gce/site.h"
#include "targets/gcp/gce/tenancy.h"
#include "targets/gcp/prices.h"
#include "targets/rented/machine_target.h"
#include "targets/rented/rented_kind.h"

namespace muster::targets::gcp::gce {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view tcpx_limit =
    "GPUDirect on A3 High needs a kernel that the default image lacks";

Result<Record> record_of(const Lease& lease) {
  return lease.record.empty() ? Record{} : decode_json<Record>(lease.record);
}

class GceTarget final : public rented::MachineTarget<GcpTarget> {
 public:
  GceTarget(spec::Place place, spec::Block defaults, const Setting& setting)
      : MachineTarget(std::move(place), std::move(defaults), setting) {}

  Result<> check(const spec::Job& job) const override {
    TRY(check_zone("-a"));
    const Options options = options_of(job);
    TRY(check_purchase(job, options.has("boot_image") ? "" : "gce.boot_image"));
    if (place_.rental && !is_spot() && !is_flex(options) && !options.has("reservation") &&
        spec::is_listed(place_.rental->instance_type, facts().text("gce.not_on_demand"))) {
      return bad_input(place_.rental->instance_type + " is not sold on demand",
                       "use `spot: true`, `gce.flex_start` or a `gce.reservation`");
    }
    if (options.has("network_tags") && options.has("ssh_from")) {
      return bad_input("with `network_tags`, your own rules decide where SSH may come from",
                       "leave out `ssh_from`");
    }
    if (job.require_fabric && lacks_tcpx_kernel(job)) {
      return bad_input(std::string(tcpx_limit),
                       "name a `gce.boot_image` with linux-gcp-tcpx, or use A3 Mega");
    }
    return rented::check_results_outlive_machines(job);
  }

  Result<std::vector<Request>> requests(const spec::Job& job) const override {
    const Options options = options_of(job);
    const Lease lease = example_lease(job);
    Record record;
    with_example_bucket(job, record.account);
    record.site = example_site(record.account.project, lease, job, options);
    const Instant now = wall_time();
    record.batch = {.name = batch_name(lease, 0),
                    .serials = std::vector<int>(job.nodes),
                    .since = now,
                    .deadline = deadline_for(lease, *record.site, now)};

    std::vector<std::vector<Call>> stages = make_fittings(lease, record);
    stages.push_back(order_machines(lease, record, options, "<the boot script>"));
    std::vector<Request> requests;
    for (const std::vector<Call>& calls : stages) {
      std::ranges::transform(calls, std::back_inserter(requests), as_request);
    }
    return requests;
  }

  Result<Progress> acquire(const Lease& lease, const Launch& launch) const override {
    if (lease.record.empty()) return look_around(lease, launch).map_error(as_refusal);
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
    if (!TRY(gce::remove(tenancy.project, tenancy.path_of(machine)))) {
      return Progress{.lease = lease, .waiting_for = "deleting " + machine.name};
    }
    return parted_with(lease, machine);
  }

  Result<std::optional<Error>> ending_of(const Lease& lease,
                                         const Machine& machine) const override {
    const Tenancy tenancy = TRY(tenancy_of(lease));
    const std::optional<Instance> instance =
        TRY(find_instance(tenancy.project, tenancy.path_of(machine)));
    if (instance && instance->is_alive()) {
      if (machine.id == lease.machines.front().id) TRY(follow_user(tenancy));
      return std::nullopt;
    }
    if (has_last_word(tenancy.bucket(), logins_, lease, machine)) return std::nullopt;
    return Error{Remedy::retry,
                 "Compute Engine has " +
                     cause_of_end(tenancy.project, tenancy.record.site->zone(), machine.id)};
  }

  void adapt(protocol::Assignment& assignment, const Lease& lease,
             const Machine& machine) const override {
    const Record record = record_of(lease).value_or(Record{});
    withhold_credentials(assignment, record.account, env_);
    assignment.farewell = rented::farewell_of(record.account.uri(), lease, machine);
    if (record.site && !record.site->fabric.name.empty()) {
      assignment.fabric_kit = fabric_kit();
      assignment.fabric_ports = record.site->fabric.rdma_ports;
    }
    std::optional<protocol::Image>& image = assignment.image;
    if (image && image->username.empty() && is_in_artifact_registry(image->name)) {
      image->username = token_user;
      image->password_command = token_command;
    }
  }

  Result<Census> census(const Lease& lease) const override {
    const Tenancy tenancy = TRY(tenancy_of(lease));
    Census found;
    for (const Instance& each :
         TRY(list_instances(tenancy.project, tenancy.record.site->zone(), lease.name)))
      found[each.name] = {each.is_alive(), each.private_address, each.public_address};
    return found;
  }

  Result<Progress> cull(const Lease& lease) const override {
    Tenancy tenancy = TRY(tenancy_of(lease));
    return advance_cull(tenancy);
  }

  /// The machines have what their service account has, which includes the lease's bucket.
  Result<Millis> grant(const Lease& /*lease*/, std::span<const spec::Job> /*jobs*/) const override {
    return 0ms;
  }

  Result<> let_caller_in(const Lease& lease) const override {
    return follow_user(TRY(tenancy_of(lease)));
  }

  Result<bool> salvage(const Lease& lease, const Machine& machine) const override {
    return has_last_word(TRY(tenancy_of(lease)).bucket(), logins_, lease, machine);
  }

  Result<std::string> handle_of(const Lease& lease, const Machine& machine) const override {
    return TRY(tenancy_of(lease)).path_of(machine);
  }

 private:
  /// The first step of acquiring, which makes nothing but the bucket.
  Result<Progress> look_around(const Lease& lease, const Launch& launch) const {
    const spec::Job& job = launch.job;
    const Options options = options_of(job);
    Tenancy tenancy{TRY(project(options.one("project"))), logins_, lease};
    Record& record = tenancy.record;
    record.site = TRY(find_site(tenancy.project, lease, job, options, env_));
    record.account = TRY(open_account(options));
    TRY(admit_nodes(tenancy.project, record.account, job, record.site->service_account));
    // One upload then serves all the nodes, and comes before they bill.
    if (job.nodes > 1) {
      const auto tools = stage_rclone(tenancy.bucket(), env_, launch.snapshot.parent_path());
      if (tools) record.rclone = *tools + "rclone";
    }
    TRY(remember(record.account));

    Progress progress = tenancy.unbilled("making the run's firewall and networks");
    progress.lease.fabric_ports = record.site->fabric.rdma_ports;
    if (lacks_tcpx_kernel(job))
      progress.lease.remark = fmt::format("{}, so NCCL uses TCP sockets", tcpx_limit);
    const spec::Rental& rental = *place_.rental;
    if (rental.most_usd_per_hour > rental.usd_per_hour) {
      if (const auto price = live_price(tenancy.project, env_, region_name(), rental)) {
        progress.lease.usd_per_hour = (price->as_rented + extra_usd_per_hour(job)) * job.nodes;
      }
    }
    return progress;
  }

  bool lacks_tcpx_kernel(const spec::Job& job) const {
    return place_.rental && job.nodes > 1 && needs_own_kernel(*place_.rental, options_of(job));
  }

  double extra_usd_per_hour(const spec::Job& job) const override {
    return rented::root_disk_gb(job) * facts().number("gce.disk_usd_gb_month") /
               rented::hours_per_month +
           facts().number("gce.address_usd_hour");
  }

  Inventory inventory_of(const Project& project) const override {
    return list_belongings(project, region_name());
  }

  Result<> remove_from(const Project& project, const Resource& resource) const override {
    return remove_belonging(project, resource);
  }

  Result<Finding> examine_quota(const Project& project, const std::string& region) const override {
    return describe_gpu_quotas(project, region);
  }

  Result<Tenancy> tenancy_of(const Lease& lease) const {
    Record record = TRY(record_of(lease));
    return Tenancy{TRY(project(record.account.project)), logins_, lease, std::move(record)};
  }
};

constexpr std::array<Option, 14> options{{
    {"boot_image",
     [](const spec::Field& field) {
       return read_path(field, "my-image, or projects/PROJECT/global/images/family/FAMILY");
     }},
    {"bucket", read_bucket},
    {"flex_start", rented::read_switch},
    {"jump_host", rented::read_jump_host},
    {"network", [](const spec::Field& field) { return read_name(field, "", "-", "{ref: mega}"); }},
    {"network_tags", [](const spec::Field& field) { return read_name(field, "", "-", "trainers"); },
     true},
    {"project", read_project},
    {"public_address", rented::read_switch},
    {"reservation",
     [](const spec::Field& field) {
       return read_path(field, "my-reservation, or projects/OWNER/reservations/NAME");
     }},
    {"service_account", read_service_account},
    {"ssh_from", rented::read_range, true},
    {"subnet",
     [](const spec::Field& field) {
       return read_path(field, "training, or projects/PROJECT/regions/REGION/subnetworks/NAME");
     }},
    {"user", rented::read_user},
    {"wait", rented::read_wait},
}};

}  // namespace

constinit const Kind kind = rented::rented_kind<GceTarget, kind, facts>("gce", "gcp", options);

}  // namespace muster::targets::gcp::gce
