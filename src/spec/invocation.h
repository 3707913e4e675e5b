#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/files.h"
#include "spec/origin.h"
#include "spec/shell.h"

namespace muster::spec {

/// One command that a job runs. What cannot be known before it runs is left with its `$`.
struct Invocation {
  Words words;      ///< Never empty, and without wrappers such as `env` and `uv run`.
  Words wrappers;   ///< Those, and any assignments.
  fs::path folder;  ///< Where it runs, as this machine has it; empty if that cannot be told.
  fs::path fence;   ///< As `JobInput` has it.
  Origin origin;    ///< The start of the text that it is in.
  bool is_conditional = false;

  /// The file name of the first word.
  std::string_view program() const;

  // `names` are separated by spaces, and their dashes also match underscores.
  bool has(std::string_view names) const;
  /// Of the last such flag, as `--flag VALUE` or `--flag=VALUE`.
  std::optional<std::string> value(std::string_view names) const;

  /// The word after the option that ends in `letter`: "-c" or "-euc" for a shell, "-m" for Python.
  std::optional<std::string> value_after(char letter, std::string_view letters_with_value) const;

  /// Where a flag or another word is written, or else where the text starts.
  Origin origin_of(std::string_view word) const;
};

/// Whether `word` has a part that is known only when the job runs.
inline bool is_unknown(std::string_view word) { return word.find('$') != std::string_view::npos; }

bool is_assignment(std::string_view word);

/// What follows the assignments and wrappers that start `words`.
std::span<const std::string> unwrap(std::span<const std::string> words);

}  // namespace muster::spec
