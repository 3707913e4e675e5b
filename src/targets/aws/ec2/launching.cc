#include "targets/rented/launching.h"

#include <fmt/core.h>

#include "base/codec.h"
#include "base/crypto.h"
#include "base/text.h"
#include "base/units.h"
#include "clouds/aws/errors.h"
#include "targets/aws/ec2/belongings.h"
#include "targets/aws/ec2/forms.h"
#include "targets/aws/ec2/quota.h"
#include "targets/aws/ec2/site.h"
#include "targets/aws/ec2/tenancy.h"
#include "targets/aws/roles.h"

namespace muster::targets::aws::ec2 {
namespace {

using namespace std::chrono_literals;
using clouds::aws::has_code;
using rented::boot_patience;
using rented::knocking_pause;

/// How long EC2 may fail to see a role or a group that was just made.
constexpr Millis propagation_patience = 2min;
constexpr Millis listing_pause = 2s;

bool is_too_new(const Error& error) {
  const bool names_profile = to_lower(error.what).find("instance profile") != std::string::npos;
  return has_code(error, "InvalidGroup.NotFound InvalidPlacementGroup.Unknown") ||
         (has_code(error, "InvalidParameterValue") && names_profile);
}

Error ended_early(const Instance& instance) {
  const std::string what = "a machine ended as it started: " +
                           (instance.reason.empty() ? instance.state : instance.reason);
  const bool lacks_capacity = instance.reason.starts_with("Server.");
  return {lacks_capacity ? Remedy::try_elsewhere : Remedy::ask_user, what};
}

class Launching {
 public:
  Launching(Tenancy& tenancy, const spec::Job& job, const Options& options)
      : tenancy_(tenancy),
        region_(tenancy.region),
        lease_(tenancy.lease),
        record_(tenancy.record),
        site_(*record_.site),
        job_(job),
        options_(options) {}

  Result<Progress> advance() {
    if (record_.refusal) return Unexpected(*record_.refusal);
    if (record_.groups.empty()) TRY(equip().map_error(as_refusal));
    if (record_.batch) return record_.batch->ids.empty() ? launch() : await_running();
    if (rented::are_outdated(record_.tags, lease_.tags)) TRY(retag());

    std::vector<int> serials = rented::vacant_serials(lease_);
    return serials.empty() ? await_ssh() : order(std::move(serials));
  }

 private:
  Result<> equip() {
    if (record_.has_own_role) {
      TRY(make_role(region_, lease_, make_role_calls(lease_, record_, job_)));
    }
    if (site_.placement_group == lease_.name) {
      TRY(region_.send(make_placement_group(lease_), "InvalidPlacementGroup.Duplicate"));
    }
    record_.groups = options_.all("security_groups");
    if (record_.groups.empty()) record_.groups = {TRY(make_own_group())};
    record_.tags = lease_.tags;
    return {};
  }

  Result<std::string> make_own_group() const {
    std::string id =
        TRY(region_.send(make_group(lease_, site_), "InvalidGroup.Duplicate"))["groupId"].text;
    if (id.empty()) {
      for (const net::Document& group : TRY(region_.list(
               call_of("DescribeSecurityGroups", {}, belonging_to(lease_)), "securityGroupInfo"))) {
        id = group["groupId"].text;
      }
    }
    const auto unseen = [] {
      return fail(Remedy::retry, "EC2 does not list the new security group yet");
    };
    if (id.empty()) return unseen();
    for (const Call& call : open_group(id, site_)) {
      const auto opened = region_.send(call, "InvalidPermission.Duplicate");
      if (!opened) return is_too_new(opened.error()) ? unseen() : Unexpected(opened.error());
    }
    return id;
  }

  /// The machines read their expiry from their tags.
  Result<> retag() {
    std::vector<std::string> ids;
    for (const Instance& each : TRY(list_instances(region_, belonging_to(lease_)))) {
      if (!each.is_given_back()) ids.push_back(each.id);
    }
    for (const Resource& fitting : TRY(list_fittings(region_, lease_, site_))) {
      ids.push_back(id_of(fitting));
    }
    Call call = call_of("CreateTags");
    add_list(call.fields, "ResourceId", ids);
    add_tags(call.fields, "Tag", tags_of(lease_.name, lease_.tags));
    if (!ids.empty()) TRY(region_.send(call));
    if (record_.has_own_role) {
      const bool is_new_run = record_.tags.run_id != lease_.tags.run_id;
      TRY(is_new_run ? make_role(region_, lease_, make_role_calls(lease_, record_, job_))
                     : tag_role(region_, lease_));
    }
    record_.tags = lease_.tags;
    return {};
  }

  Result<Progress> order(std::vector<int> serials) {
    if (site_.vacate_at && *site_.vacate_at <= tenancy_.now()) {
      return fail(Remedy::try_elsewhere, "the reservation " + site_.reservation + " is ending");
    }
    const auto count = static_cast<int>(serials.size());
    Result<> room;
    if (record_.launched_at && site_.reservation.empty()) {
      room = check_vcpu_quota(region_, *lease_.place.rental, count * site_.vcpus);
    }
    if (room && site_.needs_addresses()) room = stock_addresses(count);
    if (!room && room.error().remedy == Remedy::try_elsewhere && !lease_.leaving.empty()) {
      return tenancy_.progress("waiting for the old machine to free its quota", listing_pause);
    }
    TRY(room.map_error(as_refusal));
    begin_batch(std::move(serials));
    return launching();
  }

  void begin_batch(std::vector<int> serials) {
    record_.batch = {.token = fmt::format("{}-{}", lease_.name, record_.batches++),
                     .serials = std::move(serials),
                     .since = tenancy_.now()};
  }

  Progress launching(Millis pause = {}) const {
    return tenancy_.progress(
        fmt::format("asking for {} {} in {}", record_.batch->serials.size(),
                    lease_.place.rental->instance_type, site_.subnets.front().zone),
        pause);
  }

  /// Those that no machine of the lease has.
  Result<std::vector<Address>> spare_addresses(std::span<const std::string> new_ids = {}) const {
    std::vector<Address> addresses = TRY(list_addresses(region_, belonging_to(lease_)));
    std::erase_if(addresses, [&](const Address& each) {
      const auto has_it = [&](const auto& machines) {
        return std::ranges::count(machines, each.instance, &Machine::id) > 0;
      };
      return !each.instance.empty() && (has_it(lease_.machines) || has_it(lease_.leaving) ||
                                        std::ranges::count(new_ids, each.instance) > 0);
    });
    return addresses;
  }

  /// Before the machines, which would bill while it failed. If an answer is lost there is one too
  /// many, which its tags give away.
  Result<> stock_addresses(int count) const {
    for (auto held = std::ssize(TRY(spare_addresses())); held < count; ++held) {
      TRY(region_.send(allocate_address(lease_)));
    }
    return {};
  }

  Result<Progress> launch() {
    if (record_.tags.expires_at && *record_.tags.expires_at <= tenancy_.now()) {
      return fail(Remedy::retry, "the machines' expiry has passed");
    }
    Batch& batch = *record_.batch;
    const std::string script =
        boot_script(record_, options_, TRY(tenancy_.logins.keys_for(lease_)));
    const auto reply = region_.send(run_instances(lease_, record_, options_, to_base64(script)));
    if (!reply) return take_refusal(reply.error());
    for (const net::Document& item : (*reply)["instancesSet"].children) {
      batch.ids.push_back(item["instanceId"].text);
    }
    if (batch.ids.size() != batch.serials.size()) {
      return fail(Remedy::retry, "EC2's answer does not list the new machines");
    }
    record_.launched_at = tenancy_.now();
    return tenancy_.progress("waiting for EC2 to start the machines", knocking_pause);
  }

  Result<Progress> take_refusal(const Error& why) {
    if (why.remedy == Remedy::retry) return Unexpected(why);
    // An earlier try may have been granted, and this one turned away before EC2 looked at its
    // token.
    if (has_code(why,
                 "ExpiredToken RequestExpired AuthFailure IdempotentParameterMismatch "
                 "IdempotentInstanceTerminated") ||
        !why.what.starts_with("AWS refused")) {
      return Unexpected(why);
    }
    if (is_too_new(why) && tenancy_.now() < record_.batch->since + propagation_patience) {
      return launching(listing_pause);
    }
    if (has_code(why, "ReservationCapacityExceeded") && TRY(has_machines_on_their_way_out())) {
      return tenancy_.progress("waiting for the old machine to leave the reservation",
                               listing_pause);
    }

    std::vector<int> serials = std::exchange(record_.batch, std::nullopt)->serials;
    const bool lacks_capacity = has_code(why, clouds::aws::capacity_codes);
    if (lacks_capacity && rented::may_change_zone(lease_, record_.launched_at) &&
        site_.subnets.size() > 1) {
      site_.tried.push_back(site_.subnets.front());
      site_.subnets.erase(site_.subnets.begin());
      begin_batch(std::move(serials));
      return launching();
    }
    record_.refusal = as_refusal(why);
    if (lacks_capacity) {
      record_.refusal->what = "no capacity for " + rented::machines_wanted(lease_, serials.size());
    }
    return tenancy_.progress(record_.refusal->what);
  }

  Result<bool> has_machines_on_their_way_out() const {
    const std::vector<Instance> instances = TRY(list_instances(region_, belonging_to(lease_)));
    return !lease_.leaving.empty() ||
           std::ranges::count(instances, "shutting-down", &Instance::state) > 0;
  }

  Result<Progress> await_running() {
    const Batch& batch = *record_.batch;
    std::vector<Instance> instances = TRY(list_instances(region_, belonging_to(lease_)));
    std::erase_if(instances, [&](const Instance& each) {
      return std::ranges::count(batch.ids, each.id) == 0;
    });
    for (const Instance& each : instances) {
      if (!each.is_alive()) return Unexpected(ended_early(each));
    }
    const auto is_up = [&](const Instance& each) {
      const bool gets_address = site_.is_public && !site_.needs_addresses();
      return each.state == "running" && !each.private_address.empty() &&
             (!gets_address || !each.public_address.empty());
    };
    if (std::ranges::count_if(instances, is_up) != std::ssize(batch.ids)) {
      if (is_late()) {
        return fail("EC2 has not started the machines after " + format_duration(boot_patience));
      }
      return tenancy_.progress("waiting for EC2 to start the machines", listing_pause);
    }

    if (site_.needs_addresses()) TRY(give_addresses(instances));
    instances = in_rank_order(region_, instances);
    for (Machine& machine : lease_.machines) {
      const auto serial = std::ranges::find(batch.serials, machine.serial);
      if (serial != batch.serials.end()) {
        TRY(adopt(machine, instances[serial - batch.serials.begin()]));
      }
    }
    record_.batch.reset();
    record_.checked_at = tenancy_.now();
    return tenancy_.progress("waiting for the machines to boot");
  }

  Result<> give_addresses(std::vector<Instance>& instances) const {
    std::vector<Address> spare = TRY(spare_addresses(record_.batch->ids));
    for (Instance& instance : instances) {
      if (!instance.public_address.empty()) continue;
      if (spare.empty() ||
          spare.back().address.find_first_not_of("0123456789.") != std::string::npos) {
        return fail(Remedy::retry, "EC2 does not list the new addresses yet");
      }
      TRY(region_.send(
          call_of("AssociateAddress", {{"AllocationId", spare.back().id},
                                       {"NetworkInterfaceId", instance.first_interface},
                                       {"AllowReassociation", "true"}})));
      instance.public_address = spare.back().address;
      spare.pop_back();
    }
    return {};
  }

  Result<> adopt(Machine& machine, const Instance& instance) const {
    machine.id = machine.name = instance.id;
    machine.address = instance.private_address;
    if (lease_.place.rental->spot) machine.notice = fmt::format("test -e {}", rented::notice_sign);
    if (site_.vacate_at) {
      machine.notice =
          fmt::format("test $(date +%s) -ge {}", site_.vacate_at->time_since_epoch() / 1s);
    }
    return tenancy_.logins.introduce(
        lease_, machine,
        rented::route_to(instance.private_address, instance.public_address, options_));
  }

  bool is_late() const { return tenancy_.now() > *record_.launched_at + boot_patience; }

  Result<> check_alive(const std::vector<std::string>& ids) const {
    for (const Instance& each : TRY(list_instances(region_, belonging_to(lease_)))) {
      if (!each.is_alive() && std::ranges::count(ids, each.id) > 0)
        return Unexpected(ended_early(each));
    }
    return {};
  }

  Result<Progress> await_ssh() {
    return rented::await_logins(tenancy_, region_.session->world(), "an `ami` must run cloud-init",
                                [this](const auto& ids) { return check_alive(ids); });
  }

  Tenancy& tenancy_;
  const Region& region_;
  Lease& lease_;
  Record& record_;
  Site& site_;
  const spec::Job& job_;
  const Options& options_;
};

}  // namespace

Progress Tenancy::progress(std::string waiting_for, Millis pause) const {
  return rented::progress_of(lease, encode_json(record), std::move(waiting_for), pause);
}

Result<> follow_user(const Tenancy& tenancy) {
  const Record& record = tenancy.record;
  if (!record.site->follows_user) return {};
  const std::string range = TRY(tenancy.region.session->client().own_address()) + "/32";
  if (range != record.site->ssh_from.front()) {
    TRY(tenancy.region.send(allow_ssh(record.groups.front(), {&range, 1}),
                            "InvalidPermission.Duplicate"));
  }
  return {};
}

Result<Progress> advance_launch(Tenancy& tenancy, const spec::Job& job, const Options& options) {
  return Launching(tenancy, job, options).advance();
}

}  // namespace muster::targets::aws::ec2
