#pragma once

#include "api/login.h"
#include "cli/arguments.h"
#include "cli/retrieval.h"

/// The commands that work otherwise for a user who is logged in to a team's server. It has the
/// config and the credentials, so it reads the job, plans it and fetches its files.
namespace muster::cli {

Result<int> run_at_server(const Arguments& arguments, const api::Login& server);
Result<int> resume_at_server(const Arguments& arguments, const api::Login& server);
Result<int> check_at_server(const Arguments& arguments, const api::Login& server);
Result<int> plan_at_server(const Arguments& arguments, const api::Login& server);
Result<int> refuse_at_server(const Arguments& arguments, const api::Login& server);

/// As `retrieve`.
Result<Fetched> download(const api::Login& server, const api::Run& run, Wanted wanted,
                         const fs::path& folder);

}  // namespace muster::cli
