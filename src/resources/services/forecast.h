#pragma once

#include "resources/machines.h"

namespace muster::resources::services {

/// In bytes, of one replica, at 16 bits a number.
struct Footprint {
  double weights = 0;
  double cache = 0;  ///< Of keys and values, with every request at the whole context.
  int context = 0;
  int concurrency = 0;
};

struct Candidate {
  std::string target;
  std::string region;
  std::string instance_type;
  std::string gpus;
  Price price;
  std::optional<double> gpu_memory;  ///< That a server can use, on all of a replica's GPUs.
  std::optional<bool> fits;
};

struct Forecast {
  std::string name;
  Bounds replicas;
  std::optional<Footprint> footprint;
  std::vector<Candidate>
      candidates;  ///< Its own place, and then each other cloud's cheapest like it.
  std::vector<Error> warnings;
};

/// Blocks. It needs no account, but looks at the weights if it can.
Result<Forecast> forecast(const Scene& scene, Resource service);

}  // namespace muster::resources::services
