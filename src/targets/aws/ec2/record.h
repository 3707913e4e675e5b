#pragma once

#include <optional>
#include <string>
#include <vector>

#include "targets/aws/aws_target.h"

/// What a lease on EC2 keeps in `Lease::record`. The fields that are listed are a stored format.
namespace muster::targets::aws::ec2 {

struct Subnet {
  std::string id;
  std::string zone;
  std::optional<double> spot_usd_per_hour;
};
MUSTER_FIELDS(Subnet, id, zone, spot_usd_per_hour)

/// What was looked up, before anything was made.
struct Site {
  std::vector<Subnet> subnets;  ///< The first is the one in use; the rest are yet to be tried.
  std::vector<Subnet> tried;
  std::string vpc;
  bool is_public = true;
  std::vector<std::string> ssh_from;
  bool follows_user = false;  ///< That is the address which this machine had.
  std::string image;
  std::vector<std::string> devices;  ///< The image's disks, its root first.
  int disk_gb = 0;
  int vcpus = 0;
  int efa_cards = 0;
  int plain_cards = 0;          ///< They come first.
  std::string placement_group;  ///< Empty for none. The lease's own has its name.
  std::string reservation;
  bool is_capacity_block = false;
  std::optional<Instant> vacate_at;  ///< Shortly before EC2 takes back a Capacity Block.

  bool has_own_group() const { return !ssh_from.empty(); }
  /// EC2 gives a machine a public address by itself only if it has one interface.
  bool needs_addresses() const { return is_public && efa_cards + plain_cards > 1; }
};
MUSTER_FIELDS(Site, subnets, vpc, is_public, ssh_from, follows_user, image, devices, disk_gb, vcpus,
              efa_cards, plain_cards, placement_group, reservation, is_capacity_block, vacate_at,
              tried)

/// Machines that are asked for in one call, from before that call until they all run.
struct Batch {
  std::string token;
  std::vector<int> serials;
  Instant since;
  std::vector<std::string> ids;  ///< Empty until EC2 has answered, and it may have acted without.
};
MUSTER_FIELDS(Batch, token, serials, since, ids)

struct Record {
  Account account;
  std::optional<Site> site;
  std::string rclone;  ///< Its URI in the bucket; empty if the controller is to send it.
  bool has_own_role = false;
  std::vector<std::string> groups;  ///< Empty until the role and the groups are made.
  protocol::Tags tags;              ///< As the resources have them.
  std::optional<Batch> batch;
  int batches = 0;
  std::optional<Instant> launched_at;  ///< Of the last batch that EC2 granted.
  std::optional<Instant> checked_at;   ///< That the machines which are booting still run.
  /// It ends the lease, and is stored before it is told so that the batch is known to be void.
  std::optional<Error> refusal;
  std::optional<Instant> releasing_since;
  std::optional<Instant> stopped_at;  ///< When the last machine ceased to bill.
  std::optional<Instant> tidying_since;
};
MUSTER_FIELDS(Record, account, site, rclone, has_own_role, groups, tags, batch, batches,
              launched_at, checked_at, refusal, releasing_since, stopped_at, tidying_since)

}  // namespace muster::targets::aws::ec2
