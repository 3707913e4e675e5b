#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "foreign/foreign.h"
#include "spec/characters.h"

// yaml-cpp's emitter loses a block's leading spaces and final line ends, which a script may need.

namespace muster::foreign {
namespace {

using spec::Node;
using Kind = Node::Kind;

/// Controls, and what else a YAML reader takes for a line end or a mark.
std::size_t special_size_at(std::string_view text) {
  if (spec::is_control(text.front())) return 1;
  if (text.size() > 1 && text[0] == '\xC2' && static_cast<unsigned char>(text[1]) <= 0xA0) return 2;
  return text.starts_with("\u2028") || text.starts_with("\u2029") || text.starts_with("\uFEFF") ? 3
                                                                                                : 0;
}

std::string escaped(std::string_view character) {
  if (character == "\n") return "\\n";
  unsigned code = static_cast<unsigned char>(character.front());
  if (character.size() > 1) code &= 0x7FU >> character.size();
  for (const char byte : character.substr(1))
    code = (code << 6U) | (static_cast<unsigned char>(byte) & 0x3FU);
  return fmt::format("\\u{:04X}", code);
}

std::string on_one_line(std::string_view text) {
  const bool is_plain = spec::is_word(text, "._-/:=+~@") &&
                        !spec::is_one_of(text.front(), "-:=@") && !text.ends_with(':') &&
                        !spec::is_listed(to_lower(text), "null ~ ...");
  if (is_plain) return std::string(text);
  std::string quoted = "\"";
  while (!text.empty()) {
    const std::size_t special = special_size_at(text);
    if (spec::is_one_of(text.front(), "\"\\")) quoted += '\\';
    quoted += special > 0 ? escaped(text.substr(0, special)) : std::string(1, text.front());
    text.remove_prefix(std::max<std::size_t>(special, 1));
  }
  return quoted + '"';
}

bool suits_a_block(std::string_view text) {
  if (!text.ends_with('\n') || spec::is_one_of(text.front(), " \t\n") || text.ends_with("\n\n"))
    return false;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (!spec::is_one_of(text.front(), "\n\t") && special_size_at(text) > 0) return false;
  }
  return true;
}

std::string in_flow(const Node& node) {
  if (node.is(Kind::null)) return "null";
  if (node.is(Kind::scalar)) return on_one_line(node.text());
  std::vector<std::string> parts;
  for (const Node& item : node.items()) parts.push_back(in_flow(item));
  for (const auto& [key, value] : node.entries())
    parts.push_back(on_one_line(key.text()) + ": " + in_flow(value));
  return node.is(Kind::list) ? "[" + join(parts, ", ") + "]" : "{" + join(parts, ", ") + "}";
}

void write_map(const Node& map, const std::string& indent, std::string& out) {
  for (const auto& [key, value] : map.entries()) {
    out += indent + on_one_line(key.text()) + ":";
    if (!value.entries().empty()) {
      out += "\n";
      write_map(value, indent + "  ", out);
    } else if (const std::string_view text = value.text(); suits_a_block(text)) {
      out += " |\n";
      for (const std::string_view line : split(text.substr(0, text.size() - 1), '\n')) {
        out += line.empty() ? "\n" : fmt::format("{}  {}\n", indent, line);
      }
    } else {
      out += " " + in_flow(value) + "\n";
    }
  }
}

}  // namespace

std::string to_yaml(const Node& map) {
  std::string text;
  write_map(map, "", text);
  return text;
}

}  // namespace muster::foreign
