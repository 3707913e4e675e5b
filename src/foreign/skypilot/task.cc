#include "foreign/skypilot/task.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "foreign/format.h"
#include "foreign/software.h"
#include "spec/characters.h"
#include "spec/job_keys.h"

namespace muster::foreign {
namespace skypilot {
namespace {

using spec::Node;

constexpr std::string_view shared_keys = "name workdir setup run secrets";
constexpr std::string_view own_keys = "resources num_nodes envs file_mounts service config";

/// SkyPilot's `inputs` and `outputs` give a size for a bucket's URI.
bool is_musters_alone(const spec::Entry& entry) {
  const std::string& key = entry.key.text();
  if (spec::is_listed(key, "inputs outputs")) {
    return entry.value.entries().empty() ||
           !parse_number<double>(entry.value.entries().front().value.text());
  }
  return !spec::is_listed(key, shared_keys) &&
         std::ranges::count(spec::supported_job_keys(), key) > 0;
}

bool recognises(const Field& file) {
  const auto has_one_of = [&](std::string_view keys) {
    return std::ranges::any_of(file.value().entries(), [&](const spec::Entry& entry) {
      return spec::is_listed(entry.key.text(), keys);
    });
  };
  const auto has_map = [&](std::string_view key) {
    return stated(file, key) && file.find(key)->is_map();
  };
  if (std::ranges::any_of(file.value().entries(), is_musters_alone)) return false;
  const std::shared_ptr<const spec::Source>& source = file.value().origin().file;
  return has_one_of(own_keys) || has_one_of("pool volumes") || has_map("secrets") ||
         has_map("workdir") || holds(text_at(file, "run") + text_at(file, "setup"), "SKYPILOT_") ||
         (source && source->path.ends_with(".sky.yaml"));
}

Kind kind_of(const Field& file) { return stated(file, "service") ? Kind::service : Kind::job; }

/// SkyPilot reads YAML 1.1, and prints the value as Python does.
Result<std::string> as_python_prints(const Field& field) {
  std::string text = TRY(field.literal());
  const spec::Origin& origin = field.value().origin();
  const bool is_plain =
      origin.file && origin.file->text.compare(origin.offset, text.size(), text) == 0;
  if (is_plain && spec::is_listed(text, "true True TRUE yes Yes YES on On ON")) return "True";
  if (is_plain && spec::is_listed(text, "false False FALSE no No NO off Off OFF")) return "False";
  return text;
}

Result<> read_secret(const Field& entry, Variables& variables, Draft& draft) {
  const std::string& name = entry.key().text();
  const Field key(entry.key(), entry.key());
  if (entry.value().is(Node::Kind::null) || !value_of(draft.input().caller_env, name).empty()) {
    return variables.require_secret(name.substr(name.rfind(':') + 1), key);
  }
  const std::string value = TRY(entry.literal());
  if (!value.empty() && !variables.value_of(name)) {
    Error warning = key.refuse(fmt::format("the value of {} is in the file, so it is stored and "
                                           "logged as any other variable's",
                                           cite(name)),
                               "leave the value out, and export it in your shell")
                        .value();
    if (warning.location) warning.location->line_text.clear();
    draft.warn(std::move(warning));
  }
  return variables.set(name, value, key);
}

Result<> read_variables(const Field& task, Variables& variables, Draft& draft) {
  if (const auto envs = stated(task, "envs")) {
    for (const Field& entry : TRY(envs->entries())) {
      const std::string& name = entry.key().text();
      TRY(entry.value().is(Node::Kind::null)
              ? variables.require(name, Field(entry.key(), entry.key()))
              : variables.set(name, TRY(as_python_prints(entry)), entry));
    }
  }
  const auto secrets = stated(task, "secrets");
  if (!secrets) return {};
  if (secrets->is_map()) {
    for (const Field& entry : TRY(secrets->entries())) TRY(read_secret(entry, variables, draft));
    return {};
  }
  for (const Field& item : secrets->items()) {
    const std::string name = TRY(item.text());  // "secrets:NAME", or with a scope and a dot.
    TRY(variables.require_secret(name.substr(name.find_last_of(":.") + 1), item));
  }
  return {};
}

/// SkyPilot logs in to a registry with three variables.
Result<> read_registry_login(const Field& task, const Variables& variables, Draft& draft) {
  const std::string password = "SKYPILOT_DOCKER_PASSWORD";
  const std::string username = variables.value_of("SKYPILOT_DOCKER_USERNAME").value_or("");
  if (username.empty() || draft.find({"image"}) == nullptr) return {};
  if (draft.find({"env", password}) != nullptr) {
    return task.refuse(
        "a registry's password does not belong in a job file",
        fmt::format("leave `{}` without a value, and export it in your shell", password));
  }
  draft.set({"registry_auth", "username"}, username, task);
  draft.set({"registry_auth", "password_env"}, password, task);
  return {};
}

/// SkyPilot merges the first container into its own, whatever that is called.
Node with_container_named(const Node& node, std::span<const std::string_view> path) {
  if (node.is(Node::Kind::list) && path.empty() && !node.items().empty()) {
    std::vector<Node> items(node.items().begin(), node.items().end());
    std::vector<spec::Entry> entries{
        {Node::scalar(node.origin(), "name"), Node::scalar(node.origin(), "job")}};
    std::ranges::copy_if(items.front().entries(), std::back_inserter(entries),
                         [](const spec::Entry& each) { return each.key.text() != "name"; });
    items.front() = Node::map(items.front().origin(), std::move(entries));
    return Node::list(node.origin(), std::move(items));
  }
  if (!node.is(Node::Kind::map) || path.empty()) return node;
  std::vector<spec::Entry> entries(node.entries().begin(), node.entries().end());
  for (auto& [key, value] : entries) {
    if (key.text() == path.front()) value = with_container_named(value, path.subspan(1));
  }
  return Node::map(node.origin(), std::move(entries));
}

Result<> read_config(const Field& config, Draft& draft) {
  for (const Field& section : TRY(config.entries())) {
    if (section.key().text() == "hooks") {
      return section.refuse_key("`hooks` has no equivalent, and its commands would not run",
                                "`trap` in `run` can act on the signal that comes before a stop");
    }
    for (const Field& setting : section.is_map() ? TRY(section.entries()) : std::vector{section}) {
      if (section.key().text() == "kubernetes" && setting.key().text() == "pod_config") {
        constexpr std::array<std::string_view, 2> path{"spec", "containers"};
        draft.graft({"kubernetes", "pod_patch"}, with_container_named(setting.value(), path));
        continue;
      }
      draft.warn(Field(setting.key(), setting.key()),
                 fmt::format("the setting {} has no equivalent, and is left out", setting.name()),
                 "`muster convert` gives a file that takes each target's own settings");
    }
  }
  return {};
}

std::string surroundings(const Draft& draft, bool is_setup) {
  const NodeWords node = node_words(draft);
  const std::string_view stage = is_setup ? "SKYPILOT_SETUP_" : "SKYPILOT_";
  return fmt::format(
      "set +e\n{0}"
      "export {1}NODE_RANK={2} SKYPILOT_NUM_NODES={3}\n"
      "export {1}NUM_GPUS_PER_NODE={4} SKYPILOT_TASK_ID={5}\n"
      "export {1}NODE_IPS={6}\n"
      R"(export SKYPILOT_CLUSTER_INFO='{{"cluster_name": "'{5}'", "cloud": null, "region": null, "zone": null}}')"
      "\n",
      read_bashrc, stage, node.rank, node.count, node.gpus, node.run_id, node.addresses);
}

Result<std::string> script_for(const Field& commands, std::string_view software,
                               const Variables& variables, Draft& draft) {
  const std::string prelude =
      surroundings(draft, commands.key().text() == "setup") + variables.exports();
  warn_of_unset("SKYPILOT_", prelude, commands, draft);
  return fmt::format("{}{}\n{}", prelude, software, as_lines(TRY(commands.text())));
}

Result<> read_commands(const Field& task, const std::string& layout, const Variables& variables,
                       Draft& draft) {
  // `run` needs the Python that `setup` has filled, whether or not it names it.
  const std::string software =
      software_for(text_at(task, "setup") + "\n" + text_at(task, "run"), "", draft);
  const auto setup = stated(task, "setup");
  const std::string setup_text =
      layout + (setup ? TRY(script_for(*setup, software, variables, draft)) : "");
  if (!setup_text.empty()) draft.set({"setup"}, setup_text, setup.value_or(task));
  if (const auto run = stated(task, "run")) {
    draft.set({"run"}, TRY(script_for(*run, software, variables, draft)), *run);
  } else if (draft.input().command.empty() && draft.kind() == Kind::job) {
    draft.set({"run"}, "true", task);
    draft.warn(task, "the task has no `run`, so it ends after its `setup`",
               "`--keep 2h` holds its machines for `muster exec`");
  }
  return {};
}

Result<> read(const Field& task, Draft& draft) {
  TRY(draft.account_for(
      task, fmt::format("{} {}", shared_keys, own_keys),
      {{"event_callback", Gap::harmless, "a team's server has webhooks"},
       {"inputs outputs", Gap::harmless, "it only guides SkyPilot's choice of cloud"},
       {"job api_server_access file_mounts_mapping _metadata", Gap::harmless, ""},
       {"pool", Gap::fatal, "declare a `kind: pool`, and run jobs with `--where pool/NAME`"},
       {"managed_secrets", Gap::fatal, "list their names under `secrets`, and export them"},
       {"volumes volume_mounts", Gap::fatal,
        "remove it; `--mount` takes a host's folder or a file server, and `kubernetes.volumes` a "
        "claim"}}));
  draft.set_name(stated(task, "name"));
  draft.copy(task, "num_nodes", {"nodes"});

  Variables variables(draft);
  TRY(read_variables(task, variables, draft));
  if (const auto resources = stated(task, "resources")) TRY(read_resources(*resources, draft));
  TRY(read_registry_login(task, variables, draft));
  if (const auto config = stated(task, "config")) TRY(read_config(*config, draft));
  if (const auto service = stated(task, "service")) TRY(read_service(*service, variables, draft));
  return read_commands(task, TRY(read_folders(task, variables, draft)), variables, draft);
}

}  // namespace

Result<std::string> filled_in(const Field& field, const Variables& variables) {
  constexpr std::size_t longest = 4096;
  const std::string text = TRY(field.text());
  std::string filled;
  std::string_view rest = text;
  for (std::size_t dollar = 0; (dollar = rest.find('$')) != std::string_view::npos;) {
    filled += rest.substr(0, dollar);
    const bool has_braces = rest.substr(dollar).starts_with("${");
    rest.remove_prefix(dollar + (has_braces ? 2 : 1));
    const std::string name(rest.begin(), std::ranges::find_if(rest, [](char c) {
                             return !spec::is_alphanumeric(c) && c != '_';
                           }));
    rest.remove_prefix(name.size());
    if (has_braces && rest.starts_with('}')) rest.remove_prefix(1);
    const auto value = variables.value_of(name);
    if (!value)
      return field.refuse(fmt::format("{} has no value", cite("$" + name)),
                          "give it one with `--env NAME=VALUE`; a secret is never filled in");
    filled += *value;
    if (filled.size() > longest)
      return field.refuse(fmt::format("this comes to over {} characters", longest));
  }
  return filled.append(rest);
}

}  // namespace skypilot

Format skypilot_format() { return {skypilot::recognises, skypilot::kind_of, skypilot::read, true}; }

}  // namespace muster::foreign
