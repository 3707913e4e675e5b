#include "foreign/dstack/run.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "foreign/format.h"
#include "foreign/serving.h"
#include "spec/characters.h"

namespace muster::foreign {
namespace dstack {
namespace {

/// dstack retries an error for a time, and Muster a number of times.
constexpr const char* restarts_for_retry = "3";

std::string type_of(const Field& file) { return to_lower(text_at(file, "type")); }

bool recognises(const Field& file) {
  return spec::is_listed(type_of(file), "task service fleet dev-environment volume gateway");
}

Kind kind_of(const Field& file) {
  const std::string type = type_of(file);
  if (type == "service") return Kind::service;
  if (type != "fleet") return Kind::job;
  return stated(file, "ssh_config") ? Kind::hosts : Kind::pool;
}

/// The NAME of a whole `${{ SCOPE.NAME }}`.
std::optional<std::string> reference_in(std::string_view text, std::string_view scope) {
  text = trim(text);
  if (!text.starts_with("${{") || !text.ends_with("}}")) return std::nullopt;
  text = trim(text.substr(3, text.size() - 5));
  if (!text.starts_with(scope) || !spec::is_variable_name(text.substr(scope.size())))
    return std::nullopt;
  return std::string(text.substr(scope.size()));
}

Result<> set_variable(const std::string& name, const std::string& value, const Field& from,
                      Variables& variables) {
  if (const auto secret = reference_in(value, "secrets."))
    return variables.alias(name, *secret, from);
  if (holds(value, "${{"))
    return from.refuse("`${{ ... }}` can only be a whole value, and name one of `secrets`",
                       "build the value in `commands`");
  return variables.set(name, value, from);
}

Result<> read_env(const Field& env, Variables& variables) {
  if (env.is_map()) {
    for (const Field& entry : TRY(env.entries()))
      TRY(set_variable(entry.key().text(), TRY(entry.literal()), entry, variables));
    return {};
  }
  for (const Field& item : env.items()) {
    const std::string text = TRY(item.text());
    const std::size_t equals = text.find('=');
    TRY(equals == std::string::npos
            ? variables.require(text, item)
            : set_variable(text.substr(0, equals), text.substr(equals + 1), item, variables));
  }
  return {};
}

Result<> read_registry_auth(const Field& auth, const Variables& variables, Draft& draft) {
  TRY(draft.account_for(auth, "username password"));
  const Field username = TRY(auth.require("username"));
  const auto variable = reference_in(TRY(username.text()), "env.");
  const auto name = variable ? variables.value_of(*variable) : TRY(username.text());
  if (!name || holds(*name, "${{"))
    return username.refuse("the user's name has no value",
                           "write it here, or give it with `--env`");
  draft.set({"registry_auth", "username"}, *name, username);

  const Field password = TRY(auth.require("password"));
  for (const std::string_view scope : {"env.", "secrets."}) {
    if (const auto source = reference_in(password.value().text(), scope)) {
      draft.set({"registry_auth", "password_env"}, *source, password);
      return {};
    }
  }
  return auth.refuse_key("a password does not belong in a job file",
                         "write `${{ env.NAME }}`, and export that in your shell");
}

Result<> read_retry(const Field& retry, Draft& draft) {
  if (retry.is_map()) TRY(draft.account_for(retry, "on_events duration"));
  if (!retry.is_map() && !TRY(retry.boolean())) return {};
  const std::vector<Field> events = items_at(retry, "on_events");
  const auto is_on = [&](std::string_view name) {
    return events.empty() || std::ranges::any_of(events, [&](const Field& each) {
             return each.value().text() == name;
           });
  };
  if (is_on("no-capacity"))
    draft.warn(retry,
               "a run that finds no capacity at any of its places fails, and is not retried");
  if (is_on("error")) {
    draft.set({"limits", "restarts"}, restarts_for_retry, retry);
    draft.warn(
        retry,
        fmt::format("an error is retried {} times, however long that takes", restarts_for_retry),
        "`--restarts` changes that");
  }
  return {};
}

Result<> read_task(const Field& file, Draft& draft) {
  draft.copy(file, "nodes", {"nodes"});
  for (const Field& port : items_at(file, "ports")) {
    const std::string text = port.is_map() ? text_at(port, "container_port") : TRY(port.text());
    draft.add({"ports"}, text.substr(text.rfind(':') + 1), port);
    if (holds(text, ":") || stated(port, "local_port"))
      draft.warn(port, "a port keeps its number on your machine, if that is free");
  }
  if (const auto retry = stated(file, "retry")) TRY(read_retry(*retry, draft));
  if (const auto policy = stated(file, "utilization_policy")) {
    TRY(draft.account_for(*policy, "time_window",
                          {{"min_gpu_utilization", Gap::harmless,
                            "the run is stopped only when all its GPUs do nothing"}}));
    TRY(copy_duration(*policy, "time_window", {"limits", "idle"}, draft));
  }
  TRY(copy_duration(file, "idle_duration", {"keep"}, draft));
  TRY(copy_duration(file, "stop_duration", {"recovery", "grace"}, draft));
  return copy_duration(file, "max_duration", {"limits", "time"}, draft);
}

Result<> read_probe(const Field& probe, Draft& draft) {
  TRY(draft.account_for(probe, "type url method",
                        {{"timeout interval ready_after until_ready", Gap::harmless, ""},
                         {"headers body", Gap::fatal, "probe a path that answers a plain GET"}}));
  const auto method = stated(probe, "method");
  if (method && to_lower(text_at(probe, "method")) != "get")
    return method->refuse("a probe can only be a GET");
  draft.set({"health"}, stated(probe, "url") ? text_at(probe, "url") : "/", probe);
  return {};
}

Result<> read_service(const Field& file, Draft& draft) {
  const Field port = TRY(file.require("port"));
  const std::string number = port.is_map() ? text_at(port, "container_port") : TRY(port.text());
  draft.set({"port"}, number.substr(number.rfind(':') + 1), port);
  if (const auto auth = stated(file, "auth"); auth && !TRY(auth->boolean()))
    draft.set({"auth"}, "false", *auth);
  if (const auto replicas = stated(file, "replicas")) {
    if (replicas->is_list()) return replicas->refuse_key("groups of replicas have no equivalent");
    const auto [least, most] = ends_of(*replicas);
    if (!most) return replicas->refuse("a range of replicas needs its end");
    TRY(set_replicas(least.value_or(replicas->with_text("0")), *most, draft));
  }
  if (const auto model = stated(file, "model"))
    serve_openai_routes("/v1/chat/completions", *model, draft);
  const std::vector<Field> probes = items_at(file, "probes");
  if (probes.size() > 1) draft.warn(probes[1], "only the first probe is made");
  if (!probes.empty()) return read_probe(probes.front(), draft);
  if (draft.find({"health"}) == nullptr) {
    draft.set({"health"}, "/", port);
    draft.warn(port, "there is no probe, so a replica counts as healthy once it answers `/`",
               "name another path in `probes`");
  }
  return {};
}

Result<> read_run(const Field& file, Draft& draft) {
  const bool is_task = draft.kind() == Kind::job;
  const std::string_view own_keys =
      is_task ? "nodes groups ports retry utilization_policy idle_duration "
                "stop_duration max_duration stop_criteria"
              : "port auth replicas model probes";
  TRY(draft.account_for(
      file,
      fmt::format("type name image registry_auth commands entrypoint shell env working_dir repos "
                  "files volumes tags python {} {}",
                  machine_keys, own_keys),
      {{"nvcc", Gap::harmless, "the job uses what its nodes have; `--image` chooses"},
       {"user home_dir privileged", Gap::harmless,
        "a container runs as root, with the node's GPUs and fabric"},
       {"priority creation_policy startup_order single_branch backend_options", Gap::harmless, ""},
       {"gateway strip_prefix https", Gap::harmless, "the service has an address of its own"},
       {"scaling", Gap::harmless, "replicas are kept 70% busy"},
       {"retry idle_duration stop_duration", Gap::harmless, "a replica that ends is replaced"},
       {"max_duration utilization_policy", Gap::fatal,
        "convert the file, and give the service an `expires`"},
       {"groups", Gap::fatal, "all replicas are alike"},
       {"docker", Gap::fatal, "remove it: a job without `image` can use its host's Docker"},
       {"instances", Gap::fatal, "list those hosts as an SSH pool"},
       {"schedule", Gap::fatal, "start it from cron"},
       {"rate_limits dstack setup", Gap::fatal, ""}}));
  draft.copy(file, "image", {"image"});
  draft.copy(file, "tags", {"labels"});
  Variables variables(draft);
  if (const auto env = stated(file, "env")) TRY(read_env(*env, variables));
  if (const auto auth = stated(file, "registry_auth"))
    TRY(read_registry_auth(*auth, variables, draft));
  TRY(is_task ? read_task(file, draft) : read_service(file, draft));
  return read_commands(file, variables, draft);
}

Result<> read(const Field& file, Draft& draft) {
  const Field type = TRY(file.require("type"));
  if (!spec::is_listed(type_of(file), "task service fleet")) {
    return type.refuse(fmt::format("dstack's {} has no equivalent", cite(type.value().text())),
                       "Muster takes its tasks, services and fleets; `muster exec pool/NAME` opens "
                       "a machine to work on");
  }
  if (draft.kind() == Kind::hosts) return read_ssh_fleet(file, draft);
  draft.set_name(stated(file, "name"));
  const Field whole = draft.kind() == Kind::job ? TRY(with_groups_added_up(file, draft)) : file;
  TRY(read_machines(whole, draft));
  return draft.kind() == Kind::pool ? read_fleet(whole, draft) : read_run(whole, draft);
}

}  // namespace
}  // namespace dstack

Format dstack_format() { return {dstack::recognises, dstack::kind_of, dstack::read}; }

}  // namespace muster::foreign
