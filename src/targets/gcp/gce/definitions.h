#pragma once

#include "targets/gcp/gce/instances.h"
#include "targets/gcp/gce/record.h"
#include "targets/lease.h"
#include "targets/options.h"

/// The calls that make and change a lease's resources. None is sent here.
namespace muster::targets::gcp::gce {

/// "a2"
inline std::string family_of(const spec::Rental& rental) {
  return rental.instance_type.substr(0, rental.instance_type.find('-'));
}

/// Whether the type's GPUDirect needs a kernel that only the user's own image can have, and there
/// is no such image.
inline bool needs_own_kernel(const spec::Rental& rental, const Options& options) {
  return rental.fabric == "gpudirect-tcpx" && !options.has("boot_image");
}

/// What the machines need and that costs nothing: networks, firewall rules, a placement policy.
/// Each stage needs the one before it.
std::vector<std::vector<Call>> make_fittings(const Lease& lease, const Record& record);
/// The path of what such a call makes.
std::string product_of(const Call& call);

std::string ssh_rule_path(const Lease& lease, const Record& record);
Call allow_ssh_from(const Lease& lease, const Record& record,
                    const std::vector<std::string>& ranges);

/// To be made in turn, for the record's batch. The last asks for the machines.
std::vector<Call> order_machines(const Lease& lease, const Record& record, const Options& options,
                                 const std::string& boot_script);

// With flex-start, each batch has a template, a group and a resize request, all of its name.
std::string batch_name(const Lease& lease, int number);
std::string template_path(const Record& record, const std::string& batch);
std::string group_path(const Record& record, const std::string& batch);
std::string resize_request_path(const std::string& group_path);

/// From the lease's one group.
Call delete_members(const Lease& lease, const Record& record,
                    const std::vector<std::string>& names);

/// The latest that the platform can be told to delete machines that are asked for `now`.
Instant deadline_for(const Lease& lease, const Site& site, Instant now);

/// Give a machine the lease's labels and expiry. There are none if it has them.
std::vector<Call> bring_up_to_date(const Instance& instance, const Lease& lease, const Site& site);

}  // namespace muster::targets::gcp::gce
