#pragma once

#include <cstdint>
#include <string>
#include <variant>

#include "protocol/assignment.h"
#include "protocol/sample.h"

/// The conversation between the controller and one node's agent. A link may break at any point: the
/// controller then attaches again, and repeats whatever may not have arrived.
namespace muster::protocol {

/// Rises when a peer that only skips unknown fields would misunderstand.
inline constexpr int link_version = 1;

/// The agent's own outputs folder, which the controller fetches with `muster-agent pack`.
inline std::string outputs_in(const std::string& node_folder) { return node_folder + "/outputs"; }

/// Opens a link, and displaces an earlier one. After `Attached`, the agent sends its journal from
/// `offset` on, as data frames that each hold whole records.
struct Attach {
  static constexpr std::string_view type = "attach";
  int version = link_version;
  std::string run_id;
  std::uint64_t offset = 0;
};
MUSTER_FIELDS(Attach, version, run_id, offset)

/// Ignored by an agent that has this run's assignment, or whose job is live. A kept agent starts a
/// new journal.
struct Assign {
  static constexpr std::string_view type = "assign";
  Assignment assignment;
};
MUSTER_FIELDS(Assign, assignment)

/// Follows the data frames that answer `WantSnapshot`.
struct SnapshotSent {
  static constexpr std::string_view type = "snapshot_sent";
};

struct Allow {
  static constexpr std::string_view type = "allow";
  Allowance allowance;
  Tags tags;  ///< Their expiry moves with the limits.
};
MUSTER_FIELDS(Allow, allowance, tags)

/// Ignored by a node that has been in this formation, or in a later one.
struct Form {
  static constexpr std::string_view type = "form";
  Formation formation;
};
MUSTER_FIELDS(Form, formation)

/// Passes on node 0's `Gathering`.
struct JoinGang {
  static constexpr std::string_view type = "join_gang";
  int formation = 0;
  int port = 0;
};
MUSTER_FIELDS(JoinGang, formation, port)

/// Tells of a loss that the node may not have noticed. It answers with `Stranded`.
struct Break {
  static constexpr std::string_view type = "break";
  int formation = 0;
  Outcome cause;
};
MUSTER_FIELDS(Break, formation, cause)

/// The node is to be left, as if it had notice of preemption: the job is first asked to save.
struct Vacate {
  static constexpr std::string_view type = "vacate";
  std::string why;
};
MUSTER_FIELDS(Vacate, why)

/// Stops the job. To an agent with no assignment, it is the same as `Dismiss`.
struct Cancel {
  static constexpr std::string_view type = "cancel";
  /// Wait for no peer, and copy nothing to a store. A node that has been replaced gets this, since
  /// its files would overwrite newer ones.
  bool at_once = false;
  bool replaced = false;  ///< The run goes on, so the node's peers must hear of no cancellation.
};
MUSTER_FIELDS(Cancel, at_once, replaced)

/// The journal is stored: the agent removes its files and exits. Ignored while the job runs.
struct Dismiss {
  static constexpr std::string_view type = "dismiss";
  bool outputs_stored = false;
};
MUSTER_FIELDS(Dismiss, outputs_stored)

using ToAgent = std::variant<Attach, Assign, SnapshotSent, Allow, Form, JoinGang, Break, Vacate,
                             Cancel, Dismiss>;

struct Attached {
  static constexpr std::string_view type = "attached";
  int version = link_version;
  bool assigned = false;  ///< To the run that attaches.
  Instant clock;          ///< The node's, by which its events are dated.
};
MUSTER_FIELDS(Attached, version, assigned, clock)

struct WantSnapshot {
  static constexpr std::string_view type = "want_snapshot";
  bool patch = false;  ///< The assignment's patch will do.
};
MUSTER_FIELDS(WantSnapshot, patch)

/// Asks the controller to run `muster-agent courier`, and to serve the run's files through it. Bulk
/// data then never delays a message or a line of output.
struct WantCourier {
  static constexpr std::string_view type = "want_courier";
};

/// Follows the last record of a journal whose agent died before it could write `Ended`.
struct Died {
  static constexpr std::string_view type = "died";
  bool has_outputs = false;
};
MUSTER_FIELDS(Died, has_outputs)

struct Dismissed {
  static constexpr std::string_view type = "dismissed";
  std::string kept;  ///< The node's folder, if the job left files of its own in it.
};
MUSTER_FIELDS(Dismissed, kept)

using FromAgent = std::variant<Attached, WantSnapshot, WantCourier, Died, Dismissed, Sampled>;

}  // namespace muster::protocol
