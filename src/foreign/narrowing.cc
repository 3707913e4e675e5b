#include "foreign/narrowing.h"

#include <algorithm>

#include <fmt/core.h>

#include "spec/characters.h"

namespace muster::foreign {
namespace {

using spec::Entry;
using spec::Node;

constexpr std::string_view service_fields =
    "kind name where image run setup env secrets workdir port health predict gpus instance_type "
    "replicas startup auth";
constexpr std::string_view pool_fields =
    "kind name where nodes idle gpus instance_type spot disk reservation";

/// What only chooses among machines, or looks after a run.
constexpr std::string_view dispensable = "labels cpus memory disk spot registry_auth";

Result<std::vector<Entry>> fields_of(const Node& tree, Kind kind, std::vector<Error>& warnings) {
  std::vector<Entry> kept;
  for (const auto& [key, value] : tree.entries()) {
    const Field field(key, value);
    if (!spec::is_listed(key.text(), kind == Kind::service ? service_fields : pool_fields)) {
      const std::string what =
          fmt::format("this comes to {}, which a {} does not have", field.name(), name_of(kind));
      if (key.text() == "nodes" && value.text() == "1") continue;
      if (!spec::is_listed(key.text(), dispensable)) return field.refuse(what);
      warnings.push_back(field.refuse(what + ", so it is left out").value());
    } else if (spec::is_listed(key.text(), "where gpus instance_type") && field.is_list()) {
      const Node& first = value.items().front();
      kept.push_back({key, first});
      if (value.items().size() == 1) continue;
      warnings.push_back(field
                             .refuse(fmt::format("a {} takes no alternatives, so its {} is {}",
                                                 name_of(kind), field.name(), cite(first.text())))
                             .value());
    } else {
      kept.push_back({key, value});
    }
  }
  return kept;
}

}  // namespace

Result<Node> narrow(const Node& tree, Kind kind, std::vector<Error>& warnings) {
  std::vector<Entry> kept = TRY(fields_of(tree, kind, warnings));
  const auto entry = [&](std::string_view key) {
    return std::ranges::find_if(kept, [&](const Entry& each) { return each.key.text() == key; });
  };
  const auto text = [&](const char* value) { return Node::scalar(tree.origin(), value); };
  if (entry("where") == kept.end()) kept.insert(entry("name") + 1, {text("where"), text("local")});
  const std::string place = entry("where")->value.text();
  if (kind == Kind::pool && !holds(place, "/")) {
    return tree.origin().refuse("a pool needs a cloud and a region",
                                "give `--where`, such as ec2/us-east-1");
  }
  if (const auto replicas = entry("replicas");
      place == "local" && replicas != kept.end() && replicas->value.text() != "1") {
    warnings.push_back(
        replicas->value.origin()
            .refuse("on this machine only one replica can have the port, so there is one",
                    "`--where` names a place for more")
            .value());
    kept.erase(replicas);
  }
  return Node::map(tree.origin(), std::move(kept));
}

}  // namespace muster::foreign
