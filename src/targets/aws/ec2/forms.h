#pragma once

#include <span>
#include <string>
#include <vector>

#include "targets/aws/ec2/record.h"
#include "targets/rented/logins.h"

/// The calls that make things on EC2. Nothing here does I/O.
namespace muster::targets::aws::ec2 {

/// `jobs` is not empty.
std::vector<Statement> needs_of_machines(const Lease& lease, const Record& record,
                                         std::span<const spec::Job> jobs);
std::vector<Call> make_role_calls(const Lease& lease, const Record& record, const spec::Job& job);
Call make_group(const Lease& lease, const Site& site);
/// EFA's traffic passes only by rules that name the group itself, in both directions.
std::vector<Call> open_group(const std::string& group, const Site& site);
Call allow_ssh(const std::string& group, std::span<const std::string> ranges);
Call make_placement_group(const Lease& lease);
Call allocate_address(const Lease& lease);

std::string boot_script(const Record& record, const Options& options, const rented::BootKeys& keys);
/// For the record's batch. It is the same each time, as a client token demands.
Call run_instances(const Lease& lease, const Record& record, const Options& options,
                   std::string user_data);

}  // namespace muster::targets::aws::ec2
