#include <fmt/core.h>

#include "foreign/dstack/run.h"

namespace muster::foreign::dstack {
namespace {

using spec::Node;

constexpr Gap jump_host{"proxy_jump", Gap::fatal,
                        "remove it, and give the hosts a `ProxyJump` in ~/.ssh/config"};

/// dstack looks for a key from the caller's folder, and Muster from the config's.
Node key_path(const Node& typed, const Draft& draft) {
  if (typed.text().empty() || typed.text().starts_with('~')) return typed;
  return Node::scalar(typed.origin(),
                      (draft.input().caller_folder / typed.text()).lexically_normal());
}

Result<Node> host_of(const Field& host, Draft& draft) {
  if (!host.is_map()) return host.value();
  TRY(draft.account_for(host, "hostname internal_ip user port identity_file blocks", {jump_host}));
  std::vector<spec::Entry> entries;
  for (const auto& [key, value] : host.value().entries()) {
    const std::string& name = key.text();
    if (name == "blocks" || name == "proxy_jump") continue;
    const std::string own = name == "internal_ip" ? "address" : name;
    entries.push_back({Node::scalar(key.origin(), name == "hostname" ? "host" : own),
                       name == "identity_file" ? key_path(value, draft) : value});
  }
  return Node::map(host.value().origin(), std::move(entries));
}

}  // namespace

Result<> read_fleet(const Field& file, Draft& draft) {
  // A pool's machines are always placed as a cluster, and shared by GPU.
  TRY(draft.account_for(
      file,
      fmt::format("type name nodes idle_duration placement blocks ssh_config {}", machine_keys),
      {{"retry tags backend_options", Gap::harmless, ""},
       {"env", Gap::fatal, "set them in each job"}}));
  const Field nodes = TRY(file.require("nodes"));
  if (nodes.is_map())
    TRY(draft.account_for(nodes, "min max",
                          {{"target", Gap::harmless, "a pool starts with its least"}}));
  const auto [least, most] = ends_of(nodes);
  if (!most) return nodes.refuse("a pool needs a most", "write a range such as 0..8");
  const std::string first = least ? TRY(least->text()) : "0";
  const std::string last = TRY(most->text());
  draft.set({"nodes"}, first == last ? first : first + ".." + last, nodes);
  return copy_duration(file, "idle_duration", {"idle"}, draft);
}

Result<> read_ssh_fleet(const Field& file, Draft& draft) {
  TRY(draft.account_for(
      file, "type name ssh_config placement blocks",
      {{"tags", Gap::harmless, ""}, {"env", Gap::fatal, "set them in each job"}}));
  const Field config = TRY(file.require("ssh_config"));
  TRY(draft.account_for(
      config, "hosts user port identity_file",
      {{"network", Gap::harmless, "a host's `address` chooses its network"}, jump_host}));
  std::string name = draft.fit_name(stated(file, "name"));
  for (const spec::Override& flag : draft.input().overrides) {
    if (flag.field != "name")
      return bad_input(fmt::format("`{}` is for a job, and not for SSH hosts", flag.flag));
    name = flag.value;
  }
  const Field listed = TRY(config.require("hosts"));
  std::vector<Node> hosts;
  for (const Field& host : listed.items()) hosts.push_back(TRY(host_of(host, draft)));
  draft.graft({"ssh", "pools", name, "hosts"},
              Node::list(listed.value().origin(), std::move(hosts)));
  for (const std::string_view key : {"user", "port"})
    draft.copy(config, key, {"ssh", "pools", name, key});
  if (const auto key = stated(config, "identity_file"))
    draft.graft({"ssh", "pools", name, "identity_file"}, key_path(key->value(), draft));
  return {};
}

}  // namespace muster::foreign::dstack
