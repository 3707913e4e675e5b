#include "spec/overrides.h"

#include <fmt/core.h>

#include "base/text.h"
#include "spec/characters.h"
#include "spec/field.h"

namespace muster::spec {
namespace {

using Kind = Node::Kind;

Result<Node> typed_in(const Origin& flag, std::string_view text) {
  if (!is_text(text)) return flag.refuse("the value is not UTF-8 text");
  return Node::scalar(flag, std::string(text));
}

Node value_at(const Node& map, std::string_view key, const Origin& flag) {
  const Entry* entry = map.find(key);
  return entry != nullptr ? entry->value : Node::null(flag);
}

std::vector<Entry> entries_without(const Node& map, const Node& key) {
  std::vector<Entry> entries;
  for (const Entry& entry : map.entries()) {
    if (entry.key.text() != key.text()) entries.push_back(entry);
  }
  return entries;
}

/// What is no map stays as it is, for the reader to refuse.
Node with_entry(const Node& map, const Node& key, const Node& value) {
  if (!map.is(Kind::map) && !map.is(Kind::null)) return map;
  std::vector<Entry> entries = entries_without(map, key);
  entries.push_back({key, value});
  return Node::map(map.origin(), std::move(entries));
}

Node with_item(const Node& list, const Node& item) {
  std::vector<Node> items;
  for (const Field& field : Field(list).items()) items.push_back(field.value());
  items.push_back(item);
  return Node::list(list.origin(), std::move(items));
}

Result<Node> with_pair(const Node& map, const Override& flag, const Environment& caller_env) {
  const Origin origin{.flag = flag.flag};
  const std::size_t equals = flag.value.find('=');
  const Node key = TRY(typed_in(origin, flag.value.substr(0, equals)));
  if (equals != std::string::npos) {
    return with_entry(map, key, TRY(typed_in(origin, flag.value.substr(equals + 1))));
  }
  if (flag.field != "env") {
    return origin.refuse(fmt::format("{} has no value", cite(key.text())),
                         flag.field == "inputs" ? "write NAME=LOCATION" : "write KEY=VALUE");
  }
  const auto inherited = caller_env.find(key.text());
  if (inherited == caller_env.end()) {
    return origin.refuse(fmt::format("{} is not set in your environment", cite(key.text())),
                         "export it, or write NAME=VALUE");
  }
  return with_entry(map, key, TRY(typed_in(origin, inherited->second)));
}

/// The first such flag drops the file's list.
Result<Node> with_alternatives(const Node& old, const Override& flag) {
  const Origin origin{.flag = flag.flag};
  Node list = old.origin().file ? Node::null(origin) : old;
  for (const std::string_view piece : split(flag.value, ',')) {
    list = with_item(list, TRY(typed_in(origin, trim(piece))));
  }
  return list;
}

/// For a field that is a map or a single value, the key of the map that such a value stands for.
const char* short_form_key(std::string_view field) {
  if (field == "checkpoints") return "to";
  if (field == "model") return "name";
  return field == "recovery" ? "enabled" : nullptr;
}

Result<Node> new_value(const Node& old, const Override& flag, const Environment& caller_env) {
  if (is_listed(flag.field, "env labels inputs")) return with_pair(old, flag, caller_env);
  if (is_listed(flag.field, "where gpus instance_type")) return with_alternatives(old, flag);
  Node value = TRY(typed_in({.flag = flag.flag}, flag.value));
  if (const char* key = short_form_key(flag.field); key != nullptr && old.is(Kind::map)) {
    return with_entry(old, Node::scalar(value.origin(), key), value);
  }
  return is_listed(flag.field, "secrets ports mounts") ? with_item(old, value) : value;
}

/// `map` with the value at `path` below it changed as `flag` says.
Result<Node> with_override(const Node& map, std::string_view path, const Override& flag,
                           const Environment& caller_env) {
  const Origin origin{.flag = flag.flag};
  const std::size_t dot = path.find('.');
  if (path == "*") return with_pair(map, flag, caller_env);
  const Node key = Node::scalar(origin, std::string(path.substr(0, dot)));
  Node old = value_at(map, key.text(), origin);
  if (old.find("ref") != nullptr && dot == std::string_view::npos &&
      !is_listed(path, "env labels inputs")) {
    old = Node::null(origin);
    if (flag.value.empty()) return Node::map(map.origin(), entries_without(map, key));
  }
  if (dot == std::string_view::npos) {
    return with_entry(map, key, TRY(new_value(old, flag, caller_env)));
  }
  if (const char* inner = short_form_key(key.text()); inner != nullptr && old.is(Kind::scalar)) {
    old = Node::map(old.origin(), {{Node::scalar(old.origin(), inner), old}});
  }
  return with_entry(map, key, TRY(with_override(old, path.substr(dot + 1), flag, caller_env)));
}

Result<Node> with_command(const Node& job, std::span<const std::string> command) {
  const Origin origin{.flag = "the command"};
  std::vector<Node> words;
  for (const std::string& word : command) words.push_back(TRY(typed_in(origin, word)));
  return with_entry(job, Node::scalar(origin, "run"), Node::list(origin, std::move(words)));
}

}  // namespace

Result<Node> apply_overrides(Node job, const JobInput& input) {
  for (const Override& flag : input.overrides) {
    job = TRY(with_override(job, flag.field, flag, input.caller_env));
  }
  return input.command.empty() ? job : with_command(job, input.command);
}

}  // namespace muster::spec
