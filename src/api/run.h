#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/describe.h"
#include "base/time.h"
#include "protocol/outcome.h"
#include "spec/job.h"

namespace muster::api {

enum class State { pending, provisioning, running, recovering, succeeded, failed, cancelled };
MUSTER_VALUES(State, pending, provisioning, running, recovering, succeeded, failed, cancelled)

/// Whether the run is over: its logs and outputs are all stored, and its machines are released or
/// kept.
inline bool is_final(State state) { return state >= State::succeeded; }

struct Node {
  int rank = 0;
  std::string host;
  std::string address;
  std::string gpu_model;  ///< As the driver names it.
  std::vector<int> gpus;  ///< Indexes on the host.
  std::string kept;       ///< A folder left on the host because the job wrote files in it.
};
MUSTER_FIELDS(Node, rank, host, address, gpu_model, gpus, kept)

/// Port `port` of node 0 answers at 127.0.0.1:`local_port`.
struct Port {
  int port = 0;
  int local_port = 0;
};
MUSTER_FIELDS(Port, port, local_port)

struct Moment {
  Instant at;
  std::string text;  ///< "attempt 1 started"
  bool is_warning = false;
};
MUSTER_FIELDS(Moment, at, text, is_warning)

/// A time for which some nodes were held at one price.
struct Charge {
  std::string where;
  int nodes = 1;
  Instant from;
  Instant to;                          ///< Now, while they are still held.
  std::optional<double> usd_per_hour;  ///< For these nodes together; absent if unknown.
};
MUSTER_FIELDS(Charge, where, nodes, from, to, usd_per_hour)

/// The newest generation that is committed.
struct Checkpoint {
  std::string name;
  std::optional<std::int64_t> step;  ///< The last that the job had printed when it saved.
  std::int64_t bytes = 0;
  Instant at;
};
MUSTER_FIELDS(Checkpoint, name, step, bytes, at)

/// A run as users see it.
struct Run {
  std::string id;
  std::string name;
  State state = State::pending;
  std::string status;  ///< What a live run is waiting for or cleaning up; often empty.
  std::map<std::string, std::string> labels;

  std::string where;  ///< The place that it runs at; until it has one, those that it may run at.
  int node_count = 1;
  /// Processes that Muster tells apart on each node; 0 until the run is placed.
  int ranks_per_node = 0;
  std::vector<Node> nodes;  ///< Empty until the run is placed.
  std::vector<Port> ports;

  int attempts = 0;                          ///< How many have started.
  std::optional<protocol::Outcome> outcome;  ///< Set once the state is final, as is `exit_code`.
  std::optional<int> exit_code;
  std::optional<double> usd;  ///< So far; absent if the price is unknown.
  std::optional<double> usd_per_hour;

  Instant submitted_at;
  std::optional<Instant> started_at;
  std::optional<Instant> ended_at;
  std::vector<Moment> timeline;  ///< Only ever grows. It does not tell the outcome.

  spec::Limits limits;    ///< As they stand now.
  Millis running_time{};  ///< Summed over attempts.
  std::vector<Charge> charges;
  /// The share of the time that machines were held that made lasting progress, from 0 to 1.
  std::optional<double> goodput;
  std::optional<std::int64_t> step;
  std::string checkpoints;  ///< Their location.
  std::optional<Checkpoint> checkpoint;
  std::optional<Instant> kept_until;  ///< Set while a final run still holds its machines.

  std::optional<spec::Arrangement> arrangement;
  std::optional<double> step_seconds;  ///< In the last attempt that made steps enough to tell.
  bool continued = false;              ///< It began from another run's checkpoint.
  bool is_rented = false;              ///< It is at a place of a cloud.
  bool can_be_entered = true;
  std::string user;  ///< Who submitted it to a team's server; else empty.
};
MUSTER_FIELDS(Run, id, name, state, status, labels, where, node_count, ranks_per_node, nodes, ports,
              attempts, outcome, exit_code, usd, usd_per_hour, submitted_at, started_at, ended_at,
              timeline, limits, running_time, charges, goodput, step, checkpoints, checkpoint,
              kept_until, arrangement, step_seconds, continued, is_rented, can_be_entered, user)

}  // namespace muster::api
