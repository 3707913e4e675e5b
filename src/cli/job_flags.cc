#include <algorithm>

#include "cli/env_files.h"
#include "cli/job_arguments.h"
#include "cli/sweep/flags.h"

namespace muster::cli {
namespace {

struct JobFlag {
  std::string_view field;
  Flag flag;
};

std::vector<JobFlag> job_flags() {
  using enum Completes;
  return {
      {"name", {"--name", 0, "NAME", "What to call it"}},
      {"where", {"--where", 0, "PLACE,...", "Where it may run", places}},
      {"nodes", {"--nodes", 0, "N", "How many nodes, or a range such as 2..8"}},
      {"gpus", {"--gpus", 0, "MODEL:N,...", "GPUs per node, such as A100:8, any:1 or none"}},
      {"cpus", {"--cpus", 0, "N", "The least CPUs per node"}},
      {"memory", {"--memory", 0, "SIZE", "The least memory per node, such as 64GB"}},
      {"disk", {"--disk", 0, "SIZE", "The least free disk per node"}},
      {"instance_type", {"--instance-type", 0, "NAME,...", "Only these machine types of a cloud"}},
      {"spot",
       {"--spot",
        0,
        "WHEN",
        "Use spot capacity: true, false or auto",
        choices,
        {"true", "false", "auto"}}},
      {"model",
       {"--model", 0, "NAME", "What it trains: a name such as llama-3-8b, or a config.json",
        files}},
      {"model.tokens", {"--tokens", 0, "COUNT", "How many tokens it trains on, such as 2B"}},
      {"image", {"--image", 0, "IMAGE", "The container image to run in"}},
      {"workdir", {"--workdir", 0, "DIR", "The folder to send to every node", folders}},
      {"setup", {"--setup", 0, "SCRIPT", "Shell text to run first, once per node"}},
      {"launcher",
       {"--launcher",
        0,
        "NAME",
        "How processes are started: none, torch or mpi",
        choices,
        {"none", "torch", "mpi"}}},
      {"processes_per_node",
       {"--processes-per-node", 0, "N", "How many the launcher starts; default: one per GPU"}},
      {"env", {"--env", 'e', "KEY=VALUE", "Set a variable (repeatable)"}},
      {"secrets", {"--secret", 0, "KEY", "Pass on a variable of yours, masked (repeatable)"}},
      {"labels", {"--label", 0, "KEY=VALUE", "Label the run (repeatable)"}},
      {"ports", {"--port", 0, "PORT", "Forward a port of node 0 to here (repeatable)"}},
      {"mounts",
       {"--mount", 0, "HOST[:PATH][:ro]", "Mount a host folder, or NFS or Lustre (repeatable)"}},
      {"inputs",
       {"--input", 0, "NAME=FROM", "Put data at $MUSTER_INPUT_NAME on every node (repeatable)"}},
      {"checkpoints",
       {"--checkpoints", 0, "LOCATION", "The folder or bucket behind $MUSTER_CHECKPOINT_DIR",
        folders}},
      {"outputs",
       {"--outputs", 0, "LOCATION", "The folder or bucket behind $MUSTER_OUTPUT_DIR", folders}},
      {"limits.budget", {"--budget", 0, "USD", "Stop in time to stay within this cost"}},
      {"limits.time", {"--time", 0, "DURATION", "Stop after this much running time, such as 12h"}},
      {"limits.deadline", {"--deadline", 0, "DURATION", "Plan to finish within this time"}},
      {"limits.restarts", {"--restarts", 0, "N", "How often to start again after the job fails"}},
      {"keep", {"--keep", 0, "DURATION", "Hold the machines this long after the run"}},
  };
}

}  // namespace

Operand job_file_operand() {
  return {.name = "FILE",
          .help = "The job file, in YAML or JSON",
          .count = Operand::Count::optional,
          .completes = Completes::files};
}

std::vector<Flag> with_job_flags(std::vector<Flag> flags) {
  flags.push_back(
      {.name = "--debug", .help = "Keep the machines for 30m, and never restart the job"});
  flags.push_back(
      {.name = "--force", .help = "Go on even if the model cannot fit, or a check fails"});
  std::ranges::move(sweep_flags(), std::back_inserter(flags));
  return with_field_flags(std::move(flags));
}

std::vector<Flag> with_field_flags(std::vector<Flag> flags) {
  for (JobFlag& job_flag : job_flags()) flags.push_back(std::move(job_flag.flag));
  flags.push_back({env_file_flag, 0, "FILE",
                   "Set the variables and secrets of a .env file (repeatable)", Completes::files});
  return flags;
}

std::vector<Flag> with_flags_for(std::initializer_list<std::string_view> fields,
                                 std::vector<Flag> flags) {
  for (auto& [field, flag] : job_flags()) {
    if (std::ranges::count(fields, field) > 0) flags.push_back(std::move(flag));
  }
  return flags;
}

std::vector<spec::Override> overrides_in(const Arguments& arguments) {
  std::vector<spec::Override> overrides;
  for (const auto& [field, flag] : job_flags()) {
    for (const std::string& value : arguments.values(flag.name)) {
      overrides.push_back(
          {.flag = std::string(flag.name), .field = std::string(field), .value = value});
    }
  }
  return overrides;
}

}  // namespace muster::cli
