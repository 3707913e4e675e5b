#include "targets/aws/ec2/forms.h"

#include <fmt/core.h>

#include "base/text.h"
#include "base/utc.h"
#include "targets/aws/ec2/instances.h"
#include "targets/aws/roles.h"

namespace muster::targets::aws::ec2 {
namespace {

constexpr const char* boot_text =
#include "boot.sh.inc"
    ;

void tag_on_creation(Call& call, const net::Fields& tags,
                     std::initializer_list<const char*> types) {
  for (int number = 0; const char* type : types) {
    call.fields.emplace_back(fmt::format("TagSpecification.{}.ResourceType", ++number), type);
    add_tags(call.fields, fmt::format("TagSpecification.{}.Tag", number), tags);
  }
}

Call tagged(Call call, const Lease& lease, const char* type) {
  tag_on_creation(call, tags_of(lease.name, lease.tags), {type});
  return call;
}

void add_disks(net::Fields& form, const Site& site) {
  for (int number = 0; const std::string& device : site.devices) {
    const std::string disk = fmt::format("BlockDeviceMapping.{}.", ++number);
    form.insert(form.end(), {{disk + "DeviceName", device},
                             {disk + "Ebs.Encrypted", "true"},
                             {disk + "Ebs.DeleteOnTermination", "true"}});
    if (number == 1) {
      form.insert(form.end(), {{disk + "Ebs.VolumeType", "gp3"},
                               {disk + "Ebs.VolumeSize", std::to_string(site.disk_gb)}});
    }
  }
}

/// Only the first has an IP address.
void add_interfaces(net::Fields& form, const Record& record) {
  const Site& site = *record.site;
  for (int card = 0; card < std::max(site.plain_cards + site.efa_cards, 1); ++card) {
    const std::string interface = fmt::format("NetworkInterface.{}.", card + 1);
    form.insert(form.end(), {{interface + "NetworkCardIndex", std::to_string(card)},
                             {interface + "DeviceIndex", card == 0 ? "0" : "1"},
                             {interface + "SubnetId", site.subnets.front().id},
                             {interface + "DeleteOnTermination", "true"}});
    add_list(form, interface + "SecurityGroupId", record.groups);
    if (site.efa_cards > 0 && card >= site.plain_cards) {
      form.emplace_back(interface + "InterfaceType", card == 0 ? "efa" : "efa-only");
    }
  }
  if (site.plain_cards + site.efa_cards <= 1) {
    form.emplace_back("NetworkInterface.1.AssociatePublicIpAddress",
                      site.is_public ? "true" : "false");
  }
}

void add_market(net::Fields& form, const Site& site, bool spot) {
  if (!site.reservation.empty()) {
    form.emplace_back(
        "CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId",
        site.reservation);
    if (site.is_capacity_block) {
      form.emplace_back("InstanceMarketOptions.MarketType", "capacity-block");
    }
  } else if (spot) {
    form.insert(form.end(),
                {{"InstanceMarketOptions.MarketType", "spot"},
                 {"InstanceMarketOptions.SpotOptions.SpotInstanceType", "one-time"},
                 {"InstanceMarketOptions.SpotOptions.InstanceInterruptionBehavior", "terminate"}});
  }
}

}  // namespace

std::vector<Statement> needs_of_machines(const Lease& lease, const Record& record,
                                         std::span<const spec::Job> jobs) {
  std::vector<Statement> needs =
      needs_of_nodes(jobs.front(), lease.tags.run_id, {uri_of(record.account, prefix_of(lease))},
                     {uri_of(record.account, rented::tools_folder)});
  for (const spec::Job& job : jobs.subspan(1))
    std::ranges::move(needs_of_nodes(job, "", {}, {}), std::back_inserter(needs));
  return needs;
}

std::vector<Call> make_role_calls(const Lease& lease, const Record& record, const spec::Job& job) {
  return role_calls(lease, clouds::aws::ec2, needs_of_machines(lease, record, {&job, 1}));
}

Call make_group(const Lease& lease, const Site& site) {
  return tagged(
      call_of("CreateSecurityGroup", {{"GroupName", lease.name},
                                      {"GroupDescription", "The nodes of one run of Muster"},
                                      {"VpcId", site.vpc}}),
      lease, "security-group");
}

std::vector<Call> open_group(const std::string& group, const Site& site) {
  const net::Fields itself{{"GroupId", group},
                           {"IpPermissions.1.IpProtocol", "-1"},
                           {"IpPermissions.1.Groups.1.GroupId", group}};
  return {call_of("AuthorizeSecurityGroupIngress", itself),
          call_of("AuthorizeSecurityGroupEgress", itself), allow_ssh(group, site.ssh_from)};
}

Call allow_ssh(const std::string& group, std::span<const std::string> ranges) {
  Call call = call_of("AuthorizeSecurityGroupIngress", {{"GroupId", group},
                                                        {"IpPermissions.1.IpProtocol", "tcp"},
                                                        {"IpPermissions.1.FromPort", "22"},
                                                        {"IpPermissions.1.ToPort", "22"}});
  for (int number = 0; const std::string& range : ranges) {
    call.fields.emplace_back(fmt::format("IpPermissions.1.IpRanges.{}.CidrIp", ++number), range);
  }
  return call;
}

Call make_placement_group(const Lease& lease) {
  return tagged(
      call_of("CreatePlacementGroup", {{"GroupName", lease.name}, {"Strategy", "cluster"}}), lease,
      "placement-group");
}

Call allocate_address(const Lease& lease) {
  return tagged(call_of("AllocateAddress", {{"Domain", "vpc"}}), lease, "elastic-ip");
}

std::string boot_script(const Record& record, const Options& options,
                        const rented::BootKeys& keys) {
  const std::optional<Instant>& expiry = record.tags.expires_at;
  return rented::boot_script(
      keys, rented::user_in(options),
      {{"expires", expiry ? format_utc(*expiry) : ""}, {"rclone", record.rclone}}, boot_text);
}

Call run_instances(const Lease& lease, const Record& record, const Options& options,
                   std::string user_data) {
  const Site& site = *record.site;
  const std::string count = std::to_string(record.batch->serials.size());
  const std::string profile = options.one("instance_profile", lease.name);
  Call call =
      call_of("RunInstances",
              {{"ClientToken", record.batch->token},
               {"InstanceType", lease.place.rental->instance_type},
               {"MinCount", count},
               {"MaxCount", count},
               {"ImageId", site.image},
               {"UserData", std::move(user_data)},
               {profile.starts_with("arn:") ? "IamInstanceProfile.Arn" : "IamInstanceProfile.Name",
                profile},
               {"InstanceInitiatedShutdownBehavior", "terminate"},
               {"MetadataOptions.HttpEndpoint", "enabled"},
               {"MetadataOptions.HttpTokens", "required"},
               {"MetadataOptions.InstanceMetadataTags", "enabled"}});
  if (!site.placement_group.empty()) {
    call.fields.emplace_back("Placement.GroupName", site.placement_group);
  }
  add_market(call.fields, site, lease.place.rental->spot);
  add_disks(call.fields, site);
  add_interfaces(call.fields, record);
  tag_on_creation(call, tags_of(lease.name, record.tags),
                  {"instance", "volume", "network-interface"});
  return call;
}

}  // namespace muster::targets::aws::ec2
