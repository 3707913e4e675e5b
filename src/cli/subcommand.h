#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace muster::api {
struct Login;
}

namespace muster::cli {

class Arguments;

/// What the shell offers for a value.
enum class Completes {
  nothing,
  choices,
  files,
  folders,
  runs,
  live_runs,
  kept_runs,
  places,
  subcommands,
};

struct Flag {
  std::string_view name;  ///< "--env"
  char letter = 0;
  std::string_view value;  ///< Its name in the help; empty for a flag that takes none.
  std::string_view help;
  Completes completes = Completes::nothing;
  std::vector<std::string_view> choices;
};

struct Operand {
  enum class Count { one, optional, any };

  std::string_view name;
  std::string_view help;
  Count count = Count::one;
  Completes completes = Completes::nothing;
  std::vector<std::string_view> choices;
};

struct Example {
  std::string_view purpose;
  std::string_view line;
};

/// One of `muster`'s commands. Parsing, help and completion all follow from this description.
struct Subcommand {
  std::string_view name;
  std::string_view summary;  ///< Empty for a command that users never type.
  std::string_view details;
  std::vector<Operand> operands;
  std::string_view command_help;  ///< Describes `-- COMMAND`; empty if it takes none.
  std::vector<Flag> flags;
  std::vector<Example> examples;
  /// Returns the exit status.
  Result<int> (*perform)(const Arguments&) = nullptr;
  /// If there is one, it takes the place of `perform` for a user who is logged in to a server.
  Result<int> (*at_server)(const Arguments&, const api::Login&) = nullptr;

  bool is_hidden() const { return summary.empty(); }
  bool takes_command() const { return !command_help.empty(); }
};

/// The flags of `muster` itself.
std::vector<Flag> top_level_flags();

/// Its own flags, and those that every subcommand has.
std::vector<Flag> flags_of(const Subcommand& subcommand);

/// The flag that `word` names, by its name or its letter; null if none.
const Flag* find_flag(std::span<const Flag> flags, std::string_view word);

Result<const Subcommand*> find_subcommand(std::span<const Subcommand> subcommands,
                                          std::string_view name);

}  // namespace muster::cli
