#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/describe.h"
#include "base/process.h"

namespace muster::protocol {

/// Why a run ended. Users see these names as `reason`.
enum class Reason {
  completed,
  job_failed,
  setup_failed,
  cancelled,
  no_capacity,   ///< No place in `where` can take the job.
  start_failed,  ///< A node could not be prepared: its files, image or peers.
  node_lost,
  disk_full,           ///< A node could not record the job's output.
  outputs_not_stored,  ///< The job succeeded, but its outputs are still on a node.
  hung,
  preempted,
  time_limit,
  budget_limit,
  idle_limit,
};
MUSTER_VALUES(Reason, completed, job_failed, setup_failed, cancelled, no_capacity, start_failed,
              node_lost, disk_full, outputs_not_stored, hung, preempted, time_limit, budget_limit,
              idle_limit)

inline bool is_limit(Reason reason) {
  return reason == Reason::time_limit || reason == Reason::budget_limit ||
         reason == Reason::idle_limit;
}

/// What lay behind a failure. Users see these names as `failure.cause`.
enum class Cause {
  gpu_out_of_memory,
  host_out_of_memory,
  disk_full,
  gpu_error,   ///< An Xid or ECC error that is the hardware's or the driver's.
  gpu_misuse,  ///< An Xid that the program brought about, such as an illegal address.
  nccl_timeout,
  missing_module,
  frozen_process,
  deadlock,
  failed_preflight,
  no_fabric,  ///< The job requires a fast fabric, and would have run without.
};
MUSTER_VALUES(Cause, gpu_out_of_memory, host_out_of_memory, disk_full, gpu_error, gpu_misuse,
              nccl_timeout, missing_module, frozen_process, deadlock, failed_preflight, no_fabric)

/// A node at fault is replaced. Users see these names as `failure.fault`.
enum class Fault { job, node };
MUSTER_VALUES(Fault, job, node)

/// How an attempt or a run ended.
struct Outcome {
  Reason reason = Reason::completed;
  std::string what;  ///< "rank 3 on node 1 (gpu-b) exited with status 1"
  std::string hint;
  std::optional<int> node;  ///< Where it first went wrong.
  std::optional<int> rank;
  std::optional<ExitStatus> status;     ///< Of the user's process that failed.
  std::vector<std::string> last_lines;  ///< Its last output, with secrets masked.
  std::optional<Cause> cause;
  std::optional<Fault> fault;
};
MUSTER_FIELDS(Outcome, reason, what, hint, node, rank, status, last_lines, cause, fault)

/// For `time_limit` or `budget_limit`.
inline Outcome limit_reached(Reason limit) {
  const bool is_time = limit == Reason::time_limit;
  return {.reason = limit, .what = is_time ? "it reached its time limit" : "it reached its budget"};
}

}  // namespace muster::protocol
