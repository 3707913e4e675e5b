#pragma once

#include <string>
#include <variant>

#include "health/vitals.h"
#include "protocol/outcome.h"
#include "storage/errands.h"

/// What the agents of one run say to each other. They are all the same build.
namespace muster::agent {

// Node 0's questions. Each names its reply.

struct Examined {
  static constexpr std::string_view type = "examined";
  health::Vitals vitals;
};
MUSTER_FIELDS(Examined, vitals)

struct Examine {
  static constexpr std::string_view type = "examine";
  using Reply = Examined;
  bool thorough = false;
};
MUSTER_FIELDS(Examine, thorough)

struct Glanced {
  static constexpr std::string_view type = "glanced";
  storage::Glance glance;
  std::string obstacle;  ///< Why the folder cannot be whole: "model.pt is open for writing".
};
MUSTER_FIELDS(Glanced, glance, obstacle)

/// Looks at the checkpoint folder.
struct TakeGlance {
  static constexpr std::string_view type = "take_glance";
  using Reply = Glanced;
  std::string settled;  ///< A fingerprint for which open files do not matter.
};
MUSTER_FIELDS(TakeGlance, settled)

struct Signalled {
  static constexpr std::string_view type = "signalled";
  bool any = false;  ///< Some rank handles the signal. The node is `Done` when those have exited.
  bool was_writing = false;  ///< A checkpoint file was open when the signal came.
};
MUSTER_FIELDS(Signalled, any, was_writing)

struct AskToSave {
  static constexpr std::string_view type = "ask_to_save";
  using Reply = Signalled;
};

struct Halted {
  static constexpr std::string_view type = "halted";
  bool clean = false;        ///< Every rank exited with 0.
  bool stuck = false;        ///< Some process outlived SIGKILL.
  bool was_writing = false;  ///< As for `Signalled`.
};
MUSTER_FIELDS(Halted, clean, stuck, was_writing)

/// Stops the attempt's processes.
struct Halt {
  static constexpr std::string_view type = "halt";
  using Reply = Halted;
  Millis grace = std::chrono::seconds(10);  ///< From SIGTERM to SIGKILL.
  bool with_evidence = false;               ///< First logs where each rank stands.
  bool with_daemons = false;                ///< Also stops what `setup` left running.
  /// A central launcher's end takes down the ranks of all nodes, so it must outlast their grace.
  bool spares_launcher = false;
};
MUSTER_FIELDS(Halt, grace, with_evidence, with_daemons, spares_launcher)

struct Performed {
  static constexpr std::string_view type = "performed";
  storage::Answer answer;
};
MUSTER_FIELDS(Performed, answer)

/// The node adds its own checkpoint folder, and its way to the store.
struct Perform {
  static constexpr std::string_view type = "perform";
  using Reply = Performed;
  storage::Errand errand;
};
MUSTER_FIELDS(Perform, errand)

struct HostChecked {
  static constexpr std::string_view type = "host_checked";
  std::string problem;  ///< "GPU 3 is missing"
  int fabric_ports = 0;
  int port = 0;  ///< Where it can be reached, until the job starts.
};
MUSTER_FIELDS(HostChecked, problem, fabric_ports, port)

struct CheckHost {
  static constexpr std::string_view type = "check_host";
  using Reply = HostChecked;
};

struct Reached {
  static constexpr std::string_view type = "reached";
  std::vector<int> missed;  ///< Nodes.
};
MUSTER_FIELDS(Reached, missed)

struct ReachPeers {
  static constexpr std::string_view type = "reach_peers";
  using Reply = Reached;
  std::vector<int> nodes;
  std::vector<int> ports;  ///< One for each of them.
};
MUSTER_FIELDS(ReachPeers, nodes, ports)

using Question = std::variant<Examine, TakeGlance, AskToSave, Halt, Perform, CheckHost, ReachPeers>;
using Reply = std::variant<Examined, Glanced, Signalled, Halted, Performed, HostChecked, Reached>;

// From a node to node 0.

/// The node is prepared, and runs nothing of an earlier formation.
struct Ready {
  static constexpr std::string_view type = "ready";
  int vault_port = 0;  ///< Where its peers can fetch its checkpoint files.
  int port = 0;        ///< For its porter, or else for the job's own server.
  std::string folder;
};
MUSTER_FIELDS(Ready, vault_port, port, folder)

struct StepSeen {
  static constexpr std::string_view type = "step_seen";
  int rank = 0;
  std::int64_t step = 0;
  std::optional<std::int64_t> total_steps;
  std::optional<double> loss;  ///< The last that the node has printed since its previous step.
};
MUSTER_FIELDS(StepSeen, rank, step, total_steps, loss)

/// For a run with an idle limit.
struct GpusSeen {
  static constexpr std::string_view type = "gpus_seen";
  bool idle = false;  ///< Every one of the node's said so.
  Millis span{};
};
MUSTER_FIELDS(GpusSeen, idle, span)

/// All the node's ranks have exited with 0, or all that were asked to save have exited. Where a
/// central launcher starts them, only its own exit counts as the first.
struct Done {
  static constexpr std::string_view type = "done";
  bool clean = true;  ///< They left in good order.
};
MUSTER_FIELDS(Done, clean)

struct Failed {
  static constexpr std::string_view type = "failed";
  protocol::Outcome outcome;
};
MUSTER_FIELDS(Failed, outcome)

struct Replied {
  static constexpr std::string_view type = "replied";
  int ticket = 0;
  Reply reply;
};
MUSTER_FIELDS(Replied, ticket, reply)

using Report = std::variant<Ready, StepSeen, GpusSeen, Done, Failed, Replied>;

// From node 0 to a node.

struct Start {
  static constexpr std::string_view type = "start";
  int attempt = 0;
  int master_port = 0;
  std::vector<int> ports;   ///< By node, as each gave it in `Ready`.
  std::string head_folder;  ///< Node 0's.
};
MUSTER_FIELDS(Start, attempt, master_port, ports, head_folder)

struct Ask {
  static constexpr std::string_view type = "ask";
  int ticket = 0;
  Question question;
};
MUSTER_FIELDS(Ask, ticket, question)

/// The run's outcome is settled. `Finish` follows once the last checkpoint is stored.
struct Conclude {
  static constexpr std::string_view type = "conclude";
  protocol::Outcome outcome;
};
MUSTER_FIELDS(Conclude, outcome)

/// The formation is over. Unless the run has concluded, the node waits for another.
struct Finish {
  static constexpr std::string_view type = "finish";
  protocol::Outcome cause;
};
MUSTER_FIELDS(Finish, cause)

using Order = std::variant<Start, Ask, Conclude, Finish>;

/// Opens a connection. Each side signs the other's fresh challenge with the run's key, which itself
/// never crosses the network:
///
///     node 0: challenge;  member: node, challenge, proof;  node 0: proof
struct Greeting {
  int node = 0;
  std::string challenge;
  std::string proof;
};
MUSTER_FIELDS(Greeting, node, challenge, proof)

}  // namespace muster::agent
