#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/tags.h"
#include "targets/gcp/project.h"

/// What a lease on Compute Engine keeps in `Lease::record`. The fields that are listed are a stored
/// format.
namespace muster::targets::gcp::gce {

/// The networks that GPUDirect needs beside a machine's first.
struct Fabric {
  std::string name;    ///< As the catalog has it; empty for none.
  int networks = 0;    ///< Each has one subnet, and a gVNIC of every machine.
  int rdma_ports = 0;  ///< Each has a subnet of one more network.
  int mtu = 0;
  std::string range;  ///< The first two numbers of all their addresses.
  std::string kept;   ///< The name of the `network` that they are; empty for the lease's own.
};
MUSTER_FIELDS(Fabric, name, networks, rdma_ports, mtu, range, kept)

struct Reservation {
  std::string name;  ///< Empty if machines draw on it without naming it.
  bool binds_machines = false;
  std::optional<Instant> ends_at;
};
MUSTER_FIELDS(Reservation, name, binds_machines, ends_at)

/// What was looked up, before anything was made. Resources are paths from "projects/".
struct Site {
  std::string region;
  std::vector<std::string> zones;  ///< The first is the one in use; the rest are yet to be tried.
  std::vector<std::string> tried;
  std::string network;
  std::string subnet;
  bool is_public = true;
  std::vector<std::string> ssh_from;  ///< Empty if the user's own rules are the firewall.
  bool follows_user = false;          ///< That is the address which this machine had.
  std::string image;
  bool has_gvnic = true;
  int disk_gb = 0;
  int vcpus = 0;
  std::string service_account;
  std::string placement;  ///< A policy's name; empty for none. The lease's own has its name.
  Fabric fabric;
  std::optional<Reservation> reservation;
  bool is_flex = false;
  bool is_grouped = false;  ///< All its machines are in one managed group, of the lease's name.

  const std::string& zone() const { return zones.front(); }
};
MUSTER_FIELDS(Site, region, zones, network, subnet, is_public, ssh_from, follows_user, image,
              has_gvnic, disk_gb, vcpus, service_account, placement, fabric, reservation, is_flex,
              tried, is_grouped)

/// Machines that are asked for together, from before the first call until they all run.
struct Batch {
  std::string name;
  std::vector<int> serials;
  Instant since;
  Instant
      deadline;  ///< When the platform deletes them. With flex-start, it moves with their start.
  int calls_done = 0;
  std::optional<Instant> granted_at;
};
MUSTER_FIELDS(Batch, name, serials, since, deadline, calls_done, granted_at)

struct Record {
  Account account;
  std::optional<Site> site;
  std::string rclone;   ///< Its key in the bucket; empty if the controller is to send it.
  int stages_done = 0;  ///< Of making the fittings.
  std::vector<std::string> operations;  ///< Those that are under way.
  int retries = 0;      ///< Of operations that failed. It is part of each request's id.
  protocol::Tags tags;  ///< As the machines have them.
  std::optional<Batch> batch;
  int batches = 0;
  std::optional<Instant> launched_at;  ///< Of the last batch that was granted.
  std::optional<Instant> checked_at;   ///< That the machines which are booting still run.
  /// It ends the lease, and is stored before it is told so that the batch is known to be void.
  std::optional<Error> refusal;
  std::optional<Instant> releasing_since;
  std::optional<Instant> stopped_at;  ///< When the last machine ceased to bill.
  std::optional<Instant> tidying_since;
};
MUSTER_FIELDS(Record, account, site, rclone, stages_done, operations, retries, tags, batch, batches,
              launched_at, checked_at, refusal, releasing_since, stopped_at, tidying_since)

}  // namespace muster::targets::gcp::gce
