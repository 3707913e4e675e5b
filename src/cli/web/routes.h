#pragma once

#include "cli/web/call.h"

/// The handlers of `schema/openapi.json`. `site.cc` says who may call each.
namespace muster::cli::web {

// run_routes.cc
Answer list_runs(Call& call);
Answer show_run(Call& call);
Answer read_logs(Call& call);
Answer read_metrics(Call& call);
Answer send_outputs(Call& call);
Answer send_checkpoint(Call& call);
Answer cancel_run(Call& call);
Answer extend_run(Call& call);
Answer list_resources(Call& call);
Answer show_cost(Call& call);

// job_routes.cc
Answer store_folder(Call& call);
Answer check_job(Call& call);
Answer plan_job(Call& call);
Answer submit_job(Call& call);
Answer resume_run(Call& call);

// team_routes.cc
Answer show_self(Call& call);
Answer list_users(Call& call);
Answer add_user(Call& call);
Answer change_user(Call& call);
Answer remove_user(Call& call);
Answer issue_token(Call& call);
Answer revoke_token(Call& call);
Answer read_audit(Call& call);

// Each in a file of its name.
Answer prometheus(Call& call);
Answer relay(Call& call);

}  // namespace muster::cli::web
