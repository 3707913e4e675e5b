#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "protocol/sample.h"

/// Where a run wastes money, and what to do about it. Nothing here does I/O.
namespace muster::metrics {

struct SteadyNode {
  int rank = 0;
  protocol::Sample mean;  ///< Over the time that it trained.
};

/// A machine that could take the place of the run's.
struct Alternative {
  std::string name;         ///< "g6.xlarge (L4)"
  double memory_bytes = 0;  ///< Of each GPU.
  // As shares of the present machine's.
  double flops = 0;
  double bandwidth = 0;
  double price = 0;
};

struct Saving {
  double running_seconds = 0;
  int checkpoints = 0;
  std::int64_t bytes = 0;      ///< Of the last.
  double stalled_seconds = 0;  ///< For whatever cause.
  int failures = 0;
  double lost_seconds = 0;  ///< Of work that they undid.
};

struct Evidence {
  std::vector<SteadyNode> nodes;  ///< Empty until there is enough to go by.
  bool makes_steps = false;
  int unrequested_gpus = 0;  ///< Paid for, and not given to the job.
  std::vector<Alternative> alternatives;
  Saving saving;
};

/// Users see these names as `kind`.
enum class Waste {
  untouched_gpus,
  starved_input,
  straggler,
  larger_batch,
  cheaper_gpu,
  frequent_checkpoints,
  rare_checkpoints,
};
MUSTER_VALUES(Waste, untouched_gpus, starved_input, straggler, larger_batch, cheaper_gpu,
              frequent_checkpoints, rare_checkpoints)

struct Advice {
  Waste kind = Waste::untouched_gpus;
  std::string finding;
  std::string evidence;
  std::string remedy;
  double share = 0;  ///< Of the run's cost, what is at stake.
};

/// The dearest first. None for a healthy job.
std::vector<Advice> advise(const Evidence& evidence);

}  // namespace muster::metrics
