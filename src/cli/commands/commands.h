#pragma once

#include <span>

#include "cli/arguments.h"
#include "cli/exit_status.h"
#include "cli/subcommand.h"
#include "cli/terminal.h"

namespace muster::cli {

/// In the order that the help lists them.
std::span<const Subcommand> all_commands();

Subcommand run_command();
Subcommand check_command();
Subcommand plan_command();
Subcommand scale_test_command();
Subcommand ps_command();
Subcommand show_command();
Subcommand top_command();
Subcommand dashboard_command();
Subcommand server_command();
Subcommand team_command();
Subcommand login_command();
Subcommand logout_command();
Subcommand logs_command();
Subcommand wait_command();
Subcommand cancel_command();
Subcommand exec_command();
Subcommand get_command();
Subcommand resume_command();
Subcommand extend_command();
Subcommand ssh_config_command();
Subcommand export_command();
Subcommand convert_command();
Subcommand init_command();
Subcommand diff_command();
Subcommand apply_command();
Subcommand destroy_command();
Subcommand adopt_command();
Subcommand call_command();
Subcommand offers_command();
Subcommand predict_command();
Subcommand replay_command();
Subcommand cost_command();
Subcommand gc_command();
Subcommand doctor_command();
Subcommand completion_command();
Subcommand help_command();
Subcommand manual_command();
Subcommand complete_command();
Subcommand controller_command();
Subcommand courier_command();
Subcommand steward_command();
Subcommand reaper_command();

inline Flag json_flag(std::string_view help) { return {.name = "--json", .help = help}; }

/// Ends a command whose result is `text`.
inline Result<int> report(std::string_view text, int status = exit_status::ok) {
  TRY(print(text));
  return status;
}

}  // namespace muster::cli
