// The forms in which services tell a node of the others, and of its own place among them.

#include <algorithm>

#include <fmt/core.h>

#include "agent/deputy/roll_call.h"
#include "base/files.h"
#include "base/text.h"
#include "net/document.h"

namespace muster::agent {
namespace {

bool comes_before(const std::string& a, const std::string& b) {
  return a.size() == b.size() ? a < b : a.size() < b.size();
}

}  // namespace

Result<Hosts> parse_hosts(std::string_view json, const protocol::HostList& keys) {
  const net::Document file = net::parse_json(json).value_or(net::Document{});
  Hosts hosts{.interface = file[keys.interface_key].text};
  for (const net::Document& name : file[keys.all_key].children) hosts.names.push_back(name.text);
  std::ranges::sort(hosts.names, comes_before);
  const auto own = std::ranges::find(hosts.names, file[keys.own_key].text);
  if (own == hosts.names.end()) return fail(keys.file + " does not list this host");
  hosts.own = static_cast<int>(own - hosts.names.begin());
  return hosts;
}

Result<Hosts> parse_cluster(std::string_view json, const std::string& variable) {
  const net::Document spec = net::parse_json(json).value_or(net::Document{});
  std::vector<net::Document> types = spec["cluster"].children;
  std::ranges::sort(types, comes_before, &net::Document::name);
  Hosts hosts{.own = -1};
  for (const net::Document& type : types) {
    for (int index = 0; const net::Document& task : type.children) {
      const std::size_t colon = task.text.rfind(':');
      if (hosts.names.empty()) {
        hosts.port = parse_number<int>(task.text.substr(colon + 1)).value_or(hosts.port);
      }
      if (spec["task"]["index"].text == std::to_string(index++) &&
          spec["task"]["type"].text == type.name) {
        hosts.own = static_cast<int>(hosts.names.size());
      }
      hosts.names.push_back(task.text.substr(0, colon));
    }
  }
  if (hosts.own < 0) return fail(variable + " does not list this host");
  return hosts;
}

Result<Hosts> parse_ranks(const Environment& env, int count) {
  Hosts hosts{.names = {value_of(env, "MASTER_ADDR")},
              .own = parse_number<int>(value_of(env, "NODE_RANK")).value_or(-1)};
  if (hosts.names.front().empty() || hosts.own < 0 || hosts.own >= count) {
    return fail("MASTER_ADDR and NODE_RANK do not place this host among the job's");
  }
  for (int rank = 1; rank < count; ++rank) hosts.names.push_back(fmt::format("node-{}", rank));
  return hosts;
}

Result<Hosts> read_hosts(const protocol::HostList& where, int count) {
  if (!where.file.empty()) return parse_hosts(TRY(read_file(where.file)), where);
  const Environment env = current_environment();
  if (where.variable.empty()) return parse_ranks(env, count);
  return parse_cluster(value_of(env, where.variable), where.variable);
}

}  // namespace muster::agent
