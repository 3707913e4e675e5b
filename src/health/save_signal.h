#pragma once

#include <sys/types.h>

#include <vector>

#include "health/procfs.h"

namespace muster::health {

/// Which of a rank's processes should get `signal`, as a request to save. See
/// `JobProcesses::ask_to_save`.
std::vector<pid_t> processes_to_ask(const std::vector<Task>& processes, int signal);

/// One of Nsight Systems. At SIGTERM it would take the job with it; left alone, it follows the job.
bool is_profiler(const Task& process);

}  // namespace muster::health
