#pragma once

#include "cli/web/call.h"
#include "spec/job.h"

/// Taking in a member's files and secrets, without letting them reach the server's own.
namespace muster::cli {

/// Stores the request's body, a tar that is plain or in zstd, for a day. Gives its name.
Result<std::string> store_upload(web::Call& call);

/// Fills the new folder `work` from one of this user's uploads.
Result<> unpack_upload(web::Call& call, const std::string& name, const fs::path& work);

/// Gives the targets the member's password for the job's registry, and takes from `context` what
/// they would pass on to nodes.
void lend_context(targets::Context& context, std::span<spec::Job> jobs, const Environment& secrets);

/// Undoes what `lend_context` did to a job.
void restore_password_name(spec::Job& job);

}  // namespace muster::cli
