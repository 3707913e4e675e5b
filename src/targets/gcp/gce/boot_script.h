#pragma once

#include "protocol/assignment.h"
#include "targets/gcp/gce/record.h"
#include "targets/options.h"
#include "targets/rented/logins.h"

/// What a machine does as it boots, and what a job then finds there.
namespace muster::targets::gcp::gce {

Result<std::string> boot_script(const Project& project, const Record& record, bool runs_images,
                                const Options& options, const rented::BootKeys& keys);

/// Shell text that prints the token of the machine's service account.
inline constexpr const char* token_command = "/var/lib/muster/token";

protocol::FabricKit fabric_kit();

}  // namespace muster::targets::gcp::gce
