#include "spec/path_reader.h"

#include <algorithm>
#include <map>

#include <climits>
#include <fmt/core.h>

#include "protocol/location.h"
#include "spec/characters.h"
#include "spec/paths.h"

namespace muster::spec {
namespace {

using Variables = std::map<std::string, std::string>;

/// Fills in each `${NAME}`. It stops early once the result is too long for a path.
Result<std::string> expand(std::string_view text, const Variables& variables) {
  std::string expanded;
  while (expanded.size() < PATH_MAX) {
    const std::size_t dollar = text.find('$');
    expanded += text.substr(0, dollar);
    if (dollar == std::string_view::npos) break;
    text.remove_prefix(dollar);
    const std::size_t end = text.find('}');
    if (!text.starts_with("${") || end == std::string_view::npos) {
      return bad_input("a `$` in a path must start `${NAME}`",
                       "write `${NAME}` for a value from `env`, or `~/` for the home folder");
    }
    const std::string name(text.substr(2, end - 2));
    const auto variable = variables.find(name);
    if (variable == variables.end()) {
      return bad_input(fmt::format("{} is not set in `env`", cite(name)),
                       "set it there, or pass it with --env");
    }
    expanded += variable->second;
    text.remove_prefix(end + 1);
  }
  return expanded;
}

Result<Field> with_variables(const Field& field, const Variables& variables) {
  return field.with_text(
      TRY(field.as([&](std::string_view text) { return expand(text, variables); })));
}

}  // namespace

std::optional<fs::path> job_file_path(const JobInput& input) {
  if (!input.file) return std::nullopt;
  fs::path path = (input.caller_folder / input.file->path).lexically_normal();
  // A descriptor may lead to a regular file, but its own folder is no place to work in.
  const bool is_descriptor = input.file->path == "-" || path == "/dev/stdin" ||
                             is_listed(path.parent_path().native(), "/dev/fd /proc/self/fd");
  if (std::error_code ignored; is_descriptor || fs::is_other(path, ignored)) return std::nullopt;
  return path;
}

PathReader::PathReader(const JobInput& input, const TargetRules& rules, const Job& job)
    : input_(input),
      job_(job),
      may_run_here_(std::ranges::any_of(job.where, rules.sees_caller_files)) {
  const auto path = job_file_path(input);
  file_folder_ = path ? path->parent_path() : input.caller_folder;
  const auto remote = std::ranges::find_if_not(job.where, rules.sees_caller_files);
  if (remote != job.where.end()) remote_place_ = *remote;
}

std::string PathReader::comparable(const std::string& location) const {
  if (!protocol::is_in_place(location) || !may_run_here_) return location;
  const auto rest = below_home(location);
  const fs::path home = value_of(input_.caller_env, "HOME");
  return std::string(protocol::controller_scheme) + (rest ? tidy_path(home / *rest) : location);
}

Result<Field> PathReader::expanded(const Field& field) const {
  return with_variables(field, job_.env);
}

Result<Field> PathReader::expanded_for_run(const Field& field) const {
  Variables variables = job_.env;
  variables["MUSTER_RUN_ID"] = "${MUSTER_RUN_ID}";
  return with_variables(field, variables);
}

Result<std::string> PathReader::own_path(const Field& field) const {
  const fs::path& base = field.value().origin().file ? file_folder_ : input_.caller_folder;
  std::string path = TRY(read_own_path(field, base, input_.caller_env));
  if (!is_within(input_.fence, path)) {
    return field.refuse(fmt::format("{} is outside the work folder", cite(field.value().text())),
                        "a server has only that of your files");
  }
  if (is_text(path)) return path;
  return field.refuse(fmt::format("the path {} is not UTF-8", cite(path)));
}

Result<std::string> PathReader::node_path(const Field& field, std::string_view other_way) const {
  const std::string path = TRY(read_path(field));
  if (const auto rest = below_home(path)) return "~/" + tidy_path(*rest);
  if (remote_place_ && !path.starts_with('/')) {
    return field.refuse(
        fmt::format("the relative path {} means nothing on {}", cite(path),
                    cite(to_string(*remote_place_))),
        fmt::format("its nodes do not see your files: start the path with `/` or `~/`{}",
                    other_way));
  }
  return own_path(field);
}

}  // namespace muster::spec
