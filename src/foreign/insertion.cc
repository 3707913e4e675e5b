#include "foreign/insertion.h"

#include <fmt/core.h>

#include "base/text.h"
#include "foreign/draft.h"
#include "foreign/foreign.h"
#include "spec/yaml.h"

namespace muster::foreign {
namespace {

using spec::Entry;
using spec::Node;
using Path = std::span<const std::string>;

/// The entries along `path`, as far as `root` has them.
std::vector<Entry> entries_along(const Node& root, Path path) {
  std::vector<Entry> found;
  for (const std::string& key : path) {
    const Entry* entry = (found.empty() ? root : found.back().value).find(key);
    if (entry == nullptr) break;
    found.push_back(*entry);
  }
  return found;
}

std::string yaml_of(Path path, Node value) {
  for (std::size_t i = path.size(); i-- > 0;)
    value = Node::map({}, {{Node::scalar({}, path[i]), value}});
  return to_yaml(value);
}

std::size_t column_of(const Node& key, std::string_view text) {
  const std::string_view before = text.substr(0, key.origin().offset);
  return before.size() - (before.rfind('\n') + 1);
}

/// With `lines` as the first thing in the block under `parent`.
std::string inserted(std::string text, const Entry& parent, std::string_view lines) {
  const std::size_t indent = parent.value.entries().empty()
                                 ? column_of(parent.key, text) + 2
                                 : column_of(parent.value.entries().front().key, text);
  std::string block;
  for (const std::string_view line : split(trim(lines), '\n'))
    block += fmt::format("{:{}}{}\n", "", indent, line);
  return text.insert(text.find('\n', parent.key.origin().offset) + 1, block);
}

}  // namespace

Result<std::string> with_value_at(const spec::Source& file, Path path, const Node& value) {
  const auto has_value = [&](const std::vector<Entry>& found) {
    return found.size() == path.size() && is_same(found.back().value, value);
  };
  const std::vector<Entry> found = entries_along(TRY(spec::parse_yaml(file)), path);
  if (has_value(found)) return file.text;
  if (found.size() == path.size())
    return found.back().key.origin().refuse("this is there already, with other settings");

  std::string text = file.text + (file.text.empty() || file.text.ends_with('\n') ? "" : "\n");
  const std::string lines = yaml_of(path.subspan(found.size()), value);
  text = found.empty() ? text + lines : inserted(text, found.back(), lines);
  const auto result = spec::parse_yaml({.text = text});
  if (result && has_value(entries_along(*result, path))) return text;
  return bad_input(
      fmt::format("{} cannot be added to without changing its other lines", printable(file.path)));
}

}  // namespace muster::foreign
