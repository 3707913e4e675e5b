#include "cli/remote/parcel.h"

#include <fmt/core.h>

#include "base/text.h"
#include "cli/env_files.h"
#include "cli/job_arguments.h"
#include "spec/characters.h"
#include "spec/path_reader.h"
#include "spec/paths.h"
#include "storage/local_files.h"

namespace muster::cli {

Result<Parcel> Parcel::of(const Subcommand& subcommand, const Arguments& arguments) {
  const spec::JobInput input = TRY(job_input(arguments, current_environment()));
  Parcel parcel{.file = input.file,
                .flags = flags_for_server(subcommand, arguments),
                .command = input.command};
  for (const spec::Override& flag : input.overrides) {
    if (flag.flag == env_file_flag)
      parcel.flags.insert(parcel.flags.begin(), "--env=" + flag.value);
  }

  const std::optional<fs::path> path = job_file_path(input);
  fs::path workdir = path ? path->parent_path() : input.caller_folder;
  if (input.file) {
    const spec::Field file(TRY(input.tree()));

    if (const auto field = file.find("workdir"))
      workdir = to_lower(field->value().text()) == "false"
                    ? ""
                    : TRY(read_own_path(*field, workdir, input.caller_env));
  }
  if (const auto flag = arguments.value("--workdir")) workdir = input.caller_folder / *flag;
  std::error_code error;
  if (!workdir.empty()) parcel.workdir = fs::canonical(workdir / ".", error);
  if (error) {
    return bad_input(fmt::format("cannot use the work folder {}: {}", printable(workdir.native()),
                                 error.message()));
  }
  if (parcel.file) {
    const fs::path own = path.value_or(parcel.workdir / "job.yaml");
    parcel.file->path = !workdir.empty() && spec::is_within(parcel.workdir, own)
                            ? fs::relative(own, parcel.workdir, error)
                            : own.filename();
  }
  if (const auto model = arguments.value("--model"); model && path_exists(*model)) {
    parcel.flags.push_back("--model=./" + fs::relative(*model, parcel.workdir, error).native());
  }
  parcel.secrets = values_of(TRY(secrets_named_in(input)));
  return parcel;
}

Result<std::string> Parcel::pack() const {
  const auto files = TRY(files_to_send(workdir, TRY(Home::of(current_environment()))));
  const auto scratch = TRY(storage::PartialFolder::make_temporary());
  return read_file(scratch.path() / TRY(archive::take_snapshot(workdir, files, scratch.path())));
}

std::vector<std::string> flags_for_server(const Subcommand& subcommand,
                                          const Arguments& arguments) {
  const Environment env = current_environment();
  std::vector<std::string> words;
  for (const Flag& flag : subcommand.flags) {
    if (!arguments.has(flag.name) ||
        spec::is_listed(flag.name, "--detach --yes --json --workdir --env-file"))
      continue;
    if (flag.value.empty()) {
      words.emplace_back(flag.name);
      continue;
    }
    for (const std::string& value : arguments.values(flag.name)) {
      const auto inherited = flag.name == "--env" ? env.find(value) : env.end();
      words.push_back(fmt::format("{}={}{}", flag.name, value,
                                  inherited == env.end() ? "" : "=" + inherited->second));
    }
  }
  return words;
}

Environment values_of(std::span<const std::string> names) {
  Environment env = current_environment();
  std::erase_if(
      env, [&](const auto& variable) { return std::ranges::count(names, variable.first) == 0; });
  return env;
}

}  // namespace muster::cli
