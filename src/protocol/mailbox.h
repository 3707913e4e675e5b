#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/link.h"

/// For a service that takes a whole job. On each node a deputy then does the controller's part, and
/// the two write to each other through a folder in a bucket, the mailbox.
namespace muster::protocol {

/// The controller's latest word to one node.
struct Orders {
  std::optional<Allowance> allowance;
  Instant at;  ///< When the allowance was reckoned.
  std::optional<Cancel> cancel;
};
MUSTER_FIELDS(Orders, allowance, at, cancel)

/// Where the service names the job's hosts: in a JSON `file`, under the keys that follow; or in a
/// `variable` that has the shape of TensorFlow's TF_CONFIG. With neither, it names only the first,
/// in PyTorch's MASTER_ADDR, and tells each its NODE_RANK.
struct HostList {
  std::string file;
  std::string all_key;
  std::string own_key;
  std::string interface_key;
  std::string variable;
  Millis patience = std::chrono::minutes(10);  ///< For the last of them to start.
};
MUSTER_FIELDS(HostList, file, all_key, own_key, interface_key, variable, patience)

/// All that the deputies need. It holds secrets, and so travels sealed.
struct Mandate {
  Assignment assignment;  ///< Its `node` and `peers` are for each deputy to find.
  Formation formation;
  Allowance allowance;  ///< From when the job first has machines, until there are orders.
  std::string mailbox;
  HostList hosts;
  std::string failure_file;   ///< Its text is shown as the reason for a failure.
  std::string rescue_folder;  ///< The service saves it. For outputs that could not be stored.
  bool is_restarted = false;  ///< The service starts the job again after it has lost machines.
};
MUSTER_FIELDS(Mandate, assignment, formation, allowance, mailbox, hosts, failure_file,
              rescue_folder, is_restarted)

/// What a job had used up before the service started it again. Node 0's deputy keeps it.
struct Past {
  Tally tally;
  Millis ran{};
};
MUSTER_FIELDS(Past, tally, ran)

inline constexpr std::string_view mandate_key_variable = "MUSTER_MANDATE_KEY";
/// For a mandate that was exported, and so holds no secret.
inline constexpr std::string_view gang_key_variable = "MUSTER_GANG_KEY";
/// Begins a reason for failure after which the run can go on, in another job.
inline constexpr std::string_view broken_gang = "the gang broke: ";

// The files of a mailbox. A journal is a folder of pieces, each of whole records.
inline constexpr std::string_view past_file = "past";
std::string orders_file(int node);
/// Holds the newest `Sample`, packed.
std::string sample_file(int node);
inline constexpr Millis sample_period = std::chrono::seconds(30);
std::string journal_folder(int node);
/// Their names sort as their offsets do.
std::string piece_file(int node, std::uint64_t offset);
std::optional<std::uint64_t> offset_of_piece(std::string_view path);
/// Follows the last piece, in time and by name.
std::string end_file(int node);

}  // namespace muster::protocol
