#include "cli/commands/commands.h"

#include <array>

namespace muster::cli {

std::span<const Subcommand> all_commands() {
  static const std::array commands{
      init_command(),      run_command(),      check_command(),      plan_command(),
      ps_command(),        show_command(),     logs_command(),       top_command(),
      dashboard_command(), wait_command(),     cancel_command(),     exec_command(),
      get_command(),       resume_command(),   extend_command(),     ssh_config_command(),
      convert_command(),   export_command(),   diff_command(),       apply_command(),
      destroy_command(),   adopt_command(),    call_command(),       offers_command(),
      predict_command(),   replay_command(),   scale_test_command(), cost_command(),
      gc_command(),        doctor_command(),   server_command(),     team_command(),
      login_command(),     logout_command(),   completion_command(), help_command(),
      manual_command(),    complete_command(), controller_command(), courier_command(),
      steward_command(),   reaper_command(),
  };
  return commands;
}

}  // namespace muster::cli
