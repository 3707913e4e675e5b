#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/run.h"
#include "metrics/stride.h"

namespace muster::api {

struct NodeMeasures {
  int rank = 0;
  std::string host;
  std::string gpu_model;
  std::optional<protocol::Sample> latest;
  /// From the first step of the last attempt that ran long enough, to its last.
  std::optional<protocol::Sample> steady;
};
MUSTER_FIELDS(NodeMeasures, rank, host, gpu_model, latest, steady)

/// What was measured of a run, and what it takes to make sense of that.
struct Measures {
  static constexpr std::string_view type = "measures";
  Run run;
  std::optional<spec::Model> model;
  std::optional<spec::Place> place;

  std::vector<NodeMeasures> nodes;
  std::vector<protocol::Sample> history;  ///< As `metrics::History` gives it.
  std::vector<metrics::Stride> strides;
  std::vector<Instant> restarts;
  int checkpoints = 0;
  Millis lost{};  ///< Steps that were made, and undone by a restart.
};
MUSTER_FIELDS(Measures, run, model, place, nodes, history, strides, restarts, checkpoints, lost)

}  // namespace muster::api
