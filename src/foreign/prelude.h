#pragma once

#include "foreign/draft.h"

/// The shell text that gives a job the surroundings of the tool that it was written for.
namespace muster::foreign {

/// Shell words for what a node knows of itself.
struct NodeWords {
  std::string run_id, rank, count, gpus;
  std::string addresses;  ///< One on each line.
  std::string first_address;
};
/// Call it once `gpus` is set.
NodeWords node_words(const Draft& draft);

/// A shell word for a path on a node. A relative one starts at the shell's folder.
std::string path_word(std::string_view path);

/// Gives a shell the variables that `~/.bashrc` gives an interactive one.
inline constexpr std::string_view read_bashrc =
    "eval \"$(bash -ic 'export -p >&3' 3>&1 >/dev/null 2>&1)\" # As ~/.bashrc has it.\n";

/// `export NAME=WORD`, as a line.
std::string exported(std::string_view name, std::string_view word);

/// `text` with one line end, and no blank lines around it.
std::string as_lines(std::string_view text);

/// Warns of each variable in `text` that starts with `prefix`, and that `prelude` does not set.
void warn_of_unset(std::string_view prefix, std::string_view prelude, const Field& text,
                   Draft& draft);

/// Muster's folders, shown at the paths where the job looks for them.
class Links {
 public:
  /// Whether the job fails, or is only told, if a link cannot be made.
  enum class Need { essential, optional };

  /// `folder` and `path` are shell words.
  void add(const std::string& folder, const std::string& path, Need need = Need::essential);
  /// Adds an input, and shows it or its one file at `path`, which is a shell word.
  void add_input(const std::string& location, std::string_view mode, const std::string& path,
                 const Field& from, Draft& draft);

  /// For `setup`; empty if there are none. It never replaces what it did not make, but for an empty
  /// folder.
  std::string script() const;

 private:
  std::string calls_;
  int inputs_ = 0;
};

/// Shell text that makes the work folder a clone. `revision` may be empty.
std::string clone(std::string_view url, std::string_view revision);

/// An entry of `inputs` for a path of this machine, relative to the file.
std::string own_location(std::string_view path);

}  // namespace muster::foreign
