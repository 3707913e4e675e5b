#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "foreign/dstack/run.h"
#include "spec/characters.h"

namespace muster::foreign::dstack {
namespace {

using spec::Node;

constexpr int most_nodes = 100'000;

Node resources_of(const Field& group) {
  const auto resources = stated(group, "resources");
  return resources ? resources->value() : Node::null({});
}

/// Takes `prefix`, and the number after it, off the start of `text`.
std::optional<int> take_index(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return std::nullopt;
  text.remove_prefix(prefix.size());
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return parse_number<int>(digits);
}

/// The rank that "groups[G].nodes[N].IP_ADDRESS" names, if there is one.
std::optional<int> rank_in(std::string_view reference, std::span<const Group> groups) {
  const auto index = take_index(reference, "groups[");
  const auto node = take_index(reference, "].nodes[");
  if (!index || !node || reference != "].IP_ADDRESS" || *index >= std::ssize(groups))
    return std::nullopt;
  const Group& group = groups[static_cast<std::size_t>(*index)];
  return *node < group.nodes ? std::optional(group.first_rank + *node) : std::nullopt;
}

}  // namespace

Result<std::vector<Group>> groups_of(const Field& task) {
  std::vector<Group> groups;
  int rank = 0;
  for (const Field& fields :
       stated(task, "groups") ? items_at(task, "groups") : std::vector{task}) {
    const auto nodes = stated(fields, "nodes");
    groups.push_back({fields, rank, nodes ? TRY(nodes->integer(1, most_nodes)) : 1});
    rank += groups.back().nodes;
  }
  return groups;
}

Result<Field> with_groups_added_up(const Field& task, Draft& draft) {
  const auto list = stated(task, "groups");
  if (!list) return task;
  std::vector<spec::Entry> entries;
  for (const Field& entry : TRY(task.entries())) {
    const std::string& key = entry.key().text();
    if (!spec::is_listed(key, "nodes commands ports entrypoint resources")) {
      entries.push_back({entry.key(), entry.value()});
    } else if (key == "resources") {
      draft.warn(entry, "only the groups' own `resources` count, as under dstack");
    } else if (stated(task, key)) {
      return entry.refuse_key(fmt::format("{} cannot stand beside `groups`", cite(key)));
    }
  }

  const std::vector<Group> groups = TRY(groups_of(task));
  if (groups.size() > 1 && draft.has_flag_for("nodes"))
    return list->refuse_key("`--nodes` cannot say how many each group has", "change their `nodes`");
  const Field& first = groups.front().fields;
  std::vector<Node> ports;
  for (const Group& group : groups) {
    TRY(draft.account_for(group.fields, "name nodes resources commands ports"));
    if (!is_same(resources_of(group.fields), resources_of(first))) {
      return group.fields.refuse("the nodes of a run are all alike, and this group's are not",
                                 "give each group the same `resources`");
    }
    for (const Field& port : items_at(group.fields, "ports")) {
      if (group.first_rank > 0) return port.refuse("only the first node's ports are forwarded");
      ports.push_back(port.value());
    }
  }

  const spec::Origin& origin = list->key().origin();
  const int nodes = groups.back().first_rank + groups.back().nodes;
  entries.push_back({Node::scalar(origin, "nodes"), Node::scalar(origin, std::to_string(nodes))});
  entries.push_back({Node::scalar(origin, "ports"), Node::list(origin, std::move(ports))});
  if (const spec::Entry* resources = first.value().find("resources")) entries.push_back(*resources);
  return Field(Node::map(task.value().origin(), std::move(entries)));
}

Result<std::string> with_addresses(const Field& command, std::span<const Group> groups) {
  const std::string whole = TRY(command.text());
  std::string words;
  std::size_t taken = 0;
  for (std::size_t start = 0; (start = whole.find("${{", start)) != std::string::npos;) {
    const std::size_t end = whole.find("}}", start);
    if (end == std::string::npos) break;
    if (const auto rank = rank_in(trim(whole.substr(start + 3, end - start - 3)), groups)) {
      words += fmt::format(R"sh({}"$(echo "$DSTACK_NODES_IPS" | sed -n {}p)")sh",
                           shell_quote(whole.substr(taken, start - taken)), *rank + 1);
      taken = end + 2;
    }
    start = end;
  }
  // dstack fills them in before any shell reads the text, and so also between quotes.
  return words.empty() ? whole : "eval " + words + shell_quote(whole.substr(taken));
}

}  // namespace muster::foreign::dstack
