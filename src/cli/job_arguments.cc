#include "cli/job_arguments.h"

#include <fmt/core.h>

#include "base/text.h"
#include "cli/env_files.h"
#include "cli/visit.h"
#include "foreign/foreign.h"
#include "resources/file.h"

namespace muster::cli {
namespace {

Result<spec::Source> read_job_file(const std::string& path, const Environment& env) {
  const bool is_script = path.ends_with(".py") || path.ends_with(".sh");
  if (is_script || (!path_exists(path) && find_program(path, env))) {
    const std::string_view interpreter = path.ends_with(".py") ? "python " : is_script ? "sh " : "";
    return bad_input(fmt::format("`{}` is not a job file", path),
                     fmt::format("put `--` before a command: muster run -- {}{}", interpreter,
                                 shell_quote(path)));
  }
  spec::Source source = TRY(spec::read_source(path));
  if (!resources::declares_resources(source)) return source;
  return bad_input(fmt::format("`{}` declares things that stay, and is no job", printable(path)),
                   "`muster diff` and `muster apply` take it");
}

Result<> translate(spec::JobInput& input) {
  if (auto translation = TRY(foreign::translate(input, foreign::Wanted::job))) {
    input.translation = std::move(translation->tree);
    input.translation_warnings = std::move(translation->warnings);
  }
  return {};
}

}  // namespace

Result<spec::JobInput> input_without_file(const Arguments& arguments, const Environment& env) {
  std::error_code error;
  spec::JobInput input{.command = arguments.command(),
                       .overrides = overrides_in(arguments),
                       .caller_folder = fs::current_path(error),
                       .caller_env = env};
  if (error && arguments.visit() == nullptr)
    return fail("cannot find the current folder: " + error.message());
  return input;
}

Result<spec::JobInput> job_input(const Arguments& arguments, const Environment& env) {
  spec::JobInput input = TRY(input_without_file(arguments, env));
  if (const Visit* visit = arguments.visit()) {
    input.file = visit->file;
    input.caller_folder = visit->work;
    input.caller_env = visit->secrets;
    if (!visit->is_trusted) input.fence = visit->work;
    input.overrides.push_back({.flag = "folder", .field = "workdir", .value = "."});
  } else if (!arguments.operands().empty()) {
    input.file = TRY(read_job_file(arguments.operands().front(), env));
  }
  const Environment variables = TRY(read_env_files(arguments));
  for (const auto& [name, value] : variables) input.caller_env[name] = value;
  TRY(translate(input));
  if (variables.empty()) return input;
  // A translation says which of them are secrets, and may itself depend on the others.
  TRY(add_variables(variables, input));
  TRY(translate(input));
  return input;
}

}  // namespace muster::cli
