#include "spec/env_file.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "spec/characters.h"

namespace muster::spec {
namespace {

constexpr std::size_t most_variables = 1000;

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

/// `text` starts at the quote, and the value may have several lines.
Result<std::string> take_quoted(std::string_view& text) {
  const char quote = text.front();
  std::string value;
  for (std::size_t i = 1; i < text.size(); ++i) {
    if (text[i] == quote) {
      text.remove_prefix(i + 1);
      const std::string_view rest = trim(take_line(text));
      if (rest.empty() || rest.starts_with('#')) return value;
      return bad_input("something follows the closing quote");
    }
    const bool is_escape =
        quote == '"' && text[i] == '\\' && i + 1 < text.size() && is_one_of(text[i + 1], "\"\\$n");
    if (is_escape) ++i;
    value += is_escape && text[i] == 'n' ? '\n' : text[i];
  }
  return bad_input("a quote is never closed");
}

/// `text` starts after the `=`.
Result<std::string> take_value(std::string_view& text) {
  const std::size_t start = text.find_first_not_of(" \t");
  if (start != std::string_view::npos && is_one_of(text[start], "'\"")) {
    text.remove_prefix(start);
    return take_quoted(text);
  }
  const std::string_view line = take_line(text);
  return std::string(trim(line.substr(0, std::min(line.find(" #"), line.find("\t#")))));
}

Result<> take_entry(std::string_view& text, Environment& variables) {
  const std::string_view line = text.substr(0, text.find('\n'));
  if (trim(line).empty() || trim(line).starts_with('#')) {
    take_line(text);
    return {};
  }
  const std::size_t equals = line.find('=');
  std::string_view name = trim(line.substr(0, equals));
  if (name.starts_with("export ") || name.starts_with("export\t")) name = trim(name.substr(7));
  if (equals == std::string_view::npos || !is_variable_name(name)) {
    return bad_input("this is not NAME=VALUE", "a name holds letters, digits and `_`");
  }
  text.remove_prefix(equals + 1);
  variables[std::string(name)] = TRY(take_value(text));
  if (variables.size() <= most_variables) return {};
  return bad_input(fmt::format("there are more than {} variables", most_variables));
}

}  // namespace

Result<Environment> parse_env_file(const Source& source) {
  if (!is_text(source.text))
    return bad_input(printable(source.path) + " is not text", "save it as UTF-8");
  Environment variables;
  for (std::string_view rest = source.text; !rest.empty();) {
    const std::string_view before(source.text.data(), source.text.size() - rest.size());
    const Result<> taken = take_entry(rest, variables);
    if (taken) continue;
    return bad_input(fmt::format("line {} of {}: {}", std::ranges::count(before, '\n') + 1,
                                 printable(source.path), taken.error().what),
                     taken.error().hint);
  }
  return variables;
}

}  // namespace muster::spec
