#include "spec/job_env.h"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "base/text.h"
#include "spec/characters.h"
#include "spec/job_keys.h"

namespace muster::spec {
namespace {

constexpr const char* name_rule = "use letters, digits and `_`, and start with no digit";

/// For an error on a line that may hold a secret.
Unexpected without_line(Unexpected refusal) {
  if (auto& location = refusal.value().location) location->line_text.clear();
  return refusal;
}

bool is_reserved(std::string_view name) {
  constexpr std::string_view reserved =
      "CUDA_VISIBLE_DEVICES MASTER_ADDR MASTER_PORT RANK LOCAL_RANK WORLD_SIZE LOCAL_WORLD_SIZE";
  return name.starts_with("MUSTER_") || is_listed(name, reserved);
}

bool is_field(const std::string& name) {
  return name != "name" && std::ranges::count(supported_job_keys(), name) > 0;
}

Result<> check_not_reserved(const Node& name) {
  if (!is_reserved(name.text())) return {};
  return name.origin().refuse(fmt::format("{} is set by Muster", cite(name.text())),
                              name.text().starts_with("CUDA")
                                  ? "ask for GPUs with `gpus`"
                                  : "remove it, or choose another name");
}

/// `env` takes any name, so a field that is indented too far would otherwise pass for a variable.
Result<> check_not_misplaced(const Field& entry) {
  const std::string& name = entry.key().text();
  if (!is_field(name)) return {};
  Unexpected refusal = entry.refuse_key(
      fmt::format("{} is a field of the job, but stands under `env`", cite(name)),
      "move it to the top level; to have a variable of that name, export it in `run`");
  const bool from_flag = !refusal.value().location;
  return from_flag ? Result<>() : refusal;
}

Result<> read_env(const Field& env, Job& job) {
  for (const Field& entry : TRY(env.entries())) {
    const std::string& name = entry.key().text();
    if (!is_variable_name(name)) {
      return entry.refuse_key(fmt::format("{} is not a variable's name", cite(name)), name_rule);
    }
    TRY(check_not_reserved(entry.key()));
    TRY(check_not_misplaced(entry));
    job.env[name] = TRY(entry.literal());
  }
  return {};
}

/// What stands in place of the name is never repeated, since it may be the secret itself.
Result<std::string> read_secret_name(const Field& field) {
  if (is_variable_name(field.value().text())) return field.value().text();
  return without_line(
      field.refuse(fmt::format("{} takes only the name of a variable", field.name()),
                   "export the value in your shell, and write its name here"));
}

Result<> read_secrets(const Field& secrets, Job& job) {
  std::set<std::string> seen;
  for (const Field& item : secrets.items()) {
    const std::string name = TRY(read_secret_name(item));
    TRY(check_not_reserved(item.value()));
    if (job.env.contains(name)) {
      return item.refuse(fmt::format("{} is in both `env` and `secrets`", cite(name)),
                         "remove it from `env`: a secret's value comes from your environment");
    }
    if (seen.insert(name).second) job.secrets.push_back(name);
  }
  return {};
}

Result<> read_registry_auth(const Field& field, Job& job) {
  if (const auto password = field.find("password")) {
    return without_line(
        password->refuse_key("a `password` does not belong in a job file",
                             "export it in your shell, and name that variable in `password_env`"));
  }
  TRY(field.check_keys(job_vocabulary(), "registry_auth"));
  if (job.image.empty()) return field.refuse_key("`registry_auth` needs an `image` to pull");
  const Field username = TRY(field.require("username"));
  RegistryAuth& auth = job.registry_auth.emplace();
  auth.username = TRY(username.text());
  if (has_control(auth.username)) return username.refuse("`username` holds a control character");
  auth.password_env = TRY(read_secret_name(TRY(field.require("password_env"))));
  return {};
}

/// One warning for all the variables named in `field` that are unset or empty.
void warn_of_missing(const std::optional<Field>& field, const Environment& caller_env,
                     std::vector<Error>& warnings) {
  if (!field) return;
  std::vector<std::string> names;
  std::optional<Field> first;
  for (const Field& item : field->items()) {
    if (!value_of(caller_env, item.value().text()).empty()) continue;
    names.push_back(cite(item.value().text()));
    if (!first) first = item;
  }
  if (!first) return;
  const bool one = names.size() == 1;
  const std::string what =
      fmt::format("{} {} not set in your environment", join(names, ", "), one ? "is" : "are");
  const std::string hint = fmt::format("export {} before running the job", one ? "it" : "them");
  warnings.push_back(first->refuse(what, hint).value());
}

/// One warning, for the first value in the file that looks as if a shell were to expand it.
void warn_of_dollars(const Field& env, std::vector<Error>& warnings) {
  for (const Field& entry : env.entries().value_or(std::vector<Field>())) {
    const std::string& value = entry.value().text();
    const std::size_t dollar = value.find('$');
    if (dollar == std::string::npos || !entry.value().origin().file) continue;
    const char next = value[dollar + 1];
    if (next != '{' && (next < 'A' || next > 'Z')) continue;
    warnings.push_back(entry
                           .refuse(fmt::format("the `$` in {} is not expanded", entry.name()),
                                   "to build on another variable, export this one in `run`")
                           .value());
    return;
  }
}

}  // namespace

bool may_stand_in_env(const std::string& name) { return !is_reserved(name) && !is_field(name); }

Result<> read_variables(const Field& file, Job& job) {
  if (const auto env = file.find("env")) TRY(read_env(*env, job));
  if (const auto secrets = file.find("secrets")) TRY(read_secrets(*secrets, job));
  if (const auto auth = file.find("registry_auth")) TRY(read_registry_auth(*auth, job));
  return {};
}

std::vector<Error> warnings_about_variables(const Field& file, const Environment& caller_env) {
  std::vector<Error> warnings;
  if (const auto env = file.find("env")) warn_of_dollars(*env, warnings);
  warn_of_missing(file.find("secrets"), caller_env, warnings);
  if (const auto auth = file.find("registry_auth")) {
    warn_of_missing(auth->find("password_env"), caller_env, warnings);
  }
  return warnings;
}

}  // namespace muster::spec
