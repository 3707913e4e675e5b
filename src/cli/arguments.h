#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "cli/subcommand.h"

namespace muster::cli {

struct Visit;

/// What the user gave a subcommand. Flags go by their long names: "--env".
class Arguments {
 public:
  /// Reads the words after the subcommand's name. With "--help", operands may be missing.
  static Result<Arguments> parse(const Subcommand& subcommand, std::span<const std::string> words);

  const std::vector<std::string>& operands() const { return operands_; }
  /// What followed `--`.
  const std::vector<std::string>& command() const { return command_; }

  bool has(std::string_view flag) const { return flags_.contains(flag); }
  /// Of a repeated flag, all values in order.
  std::span<const std::string> values(std::string_view flag) const;
  /// Of a repeated flag, the last value.
  std::optional<std::string> value(std::string_view flag) const;
  /// A value that must be a whole number, `least` or more.
  Result<std::optional<int>> number(std::string_view flag, int least = 0) const;

  /// Null unless they came to a server. It must outlive them.
  const Visit* visit() const { return visit_; }
  void set_visit(const Visit& visit) { visit_ = &visit; }

 private:
  Result<> read_flags(const Subcommand& subcommand, std::span<const std::string> words);

  std::vector<std::string> operands_;
  std::vector<std::string> command_;
  std::map<std::string, std::vector<std::string>, std::less<>> flags_;
  const Visit* visit_ = nullptr;
};

/// The result of parsing a flag's value, with the flag named in any error.
template <class T>
Result<T> naming_flag(std::string_view flag, Result<T> parsed) {
  if (!parsed) parsed.error().what.insert(0, "`" + std::string(flag) + "`: ");
  return parsed;
}

}  // namespace muster::cli
