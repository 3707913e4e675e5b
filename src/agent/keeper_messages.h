#pragma once

#include <string>
#include <variant>
#include <vector>

#include "agent/gang_messages.h"
#include "agent/variables.h"
#include "base/process.h"

/// Between an agent and its keeper. The keeper also sends data frames: an i32 rank, then output.
namespace muster::agent {

struct Process {
  int rank = 0;
  std::string text;  ///< Shell text, unless there is an `argv`.
  std::vector<std::string> argv;
  Variables variables;
  bool is_launcher = false;  ///< It is no rank itself, and only logs as one.
};
MUSTER_FIELDS(Process, rank, text, argv, variables, is_launcher)

/// How a node's porter is named and reached.
struct Door {
  std::vector<std::string> names;
  std::string address;
  int port = 0;
};
MUSTER_FIELDS(Door, names, address, port)

/// What the shims know of an attempt whose ranks a central launcher starts.
struct Directory {
  int node = 0;
  std::vector<Door> doors;  ///< By node.
  std::string key;          ///< Opens them, in this attempt only.
  std::string folder;
  std::string head_folder;
  int processes_per_node = 1;
  /// Has the variables that each rank gets, and the program for one whose stand-in names none.
  Process rank;
  Environment launcher_env;  ///< As this node's launcher began. The keeper fills it in.

  bool is_rehearsal() const { return doors.size() > 1 && doors[0].address == doors[1].address; }
};
MUSTER_FIELDS(Directory, node, doors, key, folder, head_folder, processes_per_node, rank,
              launcher_env)

struct Profiling {
  protocol::Profile profile;
  std::string folder;  ///< For the reports.
  int attempt = 0;
};
MUSTER_FIELDS(Profiling, profile, folder, attempt)

/// A `Halt` stops the last of these and all that it started, and is answered with `Halted`. What
/// earlier ones left in the background, such as a daemon from `setup`, stays.
struct Launch {
  static constexpr std::string_view type = "launch";
  std::vector<Process> processes;
  std::vector<std::string> shims;  ///< The programs that the agent is to stand in for.
  std::optional<Directory> directory;
  std::optional<Profiling> profiling;
};
MUSTER_FIELDS(Launch, processes, shims, directory, profiling)

/// Stops everything, and is answered with `Cleared`.
struct Clear {
  static constexpr std::string_view type = "clear";
  Millis grace = Halt{}.grace;
};
MUSTER_FIELDS(Clear, grace)

// Each of the next four is answered at once with `Findings`.

struct Sample {
  static constexpr std::string_view type = "sample";
  bool thorough = false;
};
MUSTER_FIELDS(Sample, thorough)

struct FindOpenFiles {
  static constexpr std::string_view type = "find_open_files";
  std::string folder;
};
MUSTER_FIELDS(FindOpenFiles, folder)

struct Signal {
  static constexpr std::string_view type = "signal";
  int number = 0;
};
MUSTER_FIELDS(Signal, number)

/// Gives the host's user the files that a container's root made below `folder`.
struct HandBack {
  static constexpr std::string_view type = "hand_back";
  std::string folder;
};
MUSTER_FIELDS(HandBack, folder)

using ToKeeper = std::variant<Launch, Halt, Clear, Sample, FindOpenFiles, Signal, HandBack>;

/// Follows all that the process wrote. Not sent for one that is being halted.
struct Exited {
  static constexpr std::string_view type = "exited";
  int rank = 0;
  ExitStatus status;
  bool is_launcher = false;
};
MUSTER_FIELDS(Exited, rank, status, is_launcher)

struct Cleared {
  static constexpr std::string_view type = "cleared";
};

struct Findings {
  static constexpr std::string_view type = "findings";
  std::vector<health::RankVitals> vitals;
  std::vector<std::string> open_files;
  std::vector<int> signalled_ranks;
};
MUSTER_FIELDS(Findings, vitals, open_files, signalled_ranks)

using FromKeeper = std::variant<Exited, Halted, Cleared, Findings>;

}  // namespace muster::agent
