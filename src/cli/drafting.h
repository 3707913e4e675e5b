#pragma once

#include "api/client.h"
#include "cli/job_arguments.h"

/// From the arguments of `run` or `resume` to requests for the controller. Nothing here prints or
/// asks, so a server does it too.
namespace muster::cli {

/// The run whose machines are taken over, or that is resumed.
struct Predecessor {
  api::Run run;
  api::Recipe recipe;
};

struct Draft {
  CheckedJob checked;
  std::optional<Predecessor> predecessor;
  bool takes_machines = false;
  bool takes_code = false;
  bool takes_budget = false;
  bool fresh = false;
};

Result<Draft> draft_run(const Arguments& arguments, api::Client& client, Purpose purpose);
Result<Draft> draft_resumption(const api::Run& run, const Arguments& arguments,
                               api::Client& client);

/// Stores the work folder, and has the clouds check each job. Adds to `warnings`.
Result<std::vector<api::Submit>> requests_for(const Draft& draft, std::vector<Error>& warnings);

}  // namespace muster::cli
