#include "targets/kubernetes/export.h"

#include <array>

#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "targets/registry.h"

namespace muster::cli {
namespace {

Result<> write_chart(const fs::path& folder, const std::map<std::string, std::string>& chart) {
  std::error_code unknown;
  if (path_exists(folder) && !fs::is_empty(folder, unknown) &&
      !path_exists(folder / "objects.yaml")) {
    return bad_input(fmt::format("`{}` holds something other than an exported chart",
                                 printable(folder.native())),
                     "name a new folder");
  }
  for (const auto& [path, text] : chart) {
    TRY(make_folder((folder / path).parent_path()));
    TRY(write_file_atomically(folder / path, text));
  }
  return {};
}

Result<int> perform(const Arguments& arguments) {
  const std::string folder = arguments.value("--helm").value_or("");
  if (folder.empty() != arguments.has("--manifests"))
    return bad_input("give either `--helm DIR` or `--manifests`");
  const std::array demands{spec::Override{"export", "where", "kubernetes"}};
  CheckedJob checked = TRY(check_job(arguments, Purpose::check, {}, demands));
  const spec::Job& job = checked.jobs.front();
  // An earlier chart may lie in the work folder.
  std::error_code unknown;
  const std::string chart = (fs::absolute(folder, unknown) / "").lexically_normal();
  std::erase_if(checked.files, [&](const archive::Entry& file) {
    return !folder.empty() && (job.workdir / file.path).native().starts_with(chart);
  });
  const auto exported = TRY(targets::kubernetes::export_job(
      job, checked.files, TRY(targets::read_config(checked.context)),
      arguments.value("--agent").value_or("")));
  checked.warnings.insert(checked.warnings.end(), exported.warnings.begin(),
                          exported.warnings.end());
  say_warnings(checked);
  if (folder.empty()) return report(exported.manifests);
  TRY(write_chart(folder, exported.chart));
  say(fmt::format("Wrote the chart. `helm install NAME {}` starts the job\n",
                  printable(shell_quote(folder))));
  return exit_status::ok;
}

}  // namespace

Subcommand export_command() {
  return {
      .name = "export",
      .summary = "Write a job as a Helm chart, or as manifests",
      .details =
          "What it writes runs on Kubernetes without Muster's controller. With --agent it\nstill "
          "has recovery, buckets and MPI. It works offline.",
      .operands = {job_file_operand()},
      .command_help = job_command_help,
      .flags = with_flags_for(
          {"name", "nodes", "gpus", "instance_type", "image"},
          {{.name = "--helm", .value = "DIR", .help = "Write a chart into this folder"},
           {.name = "--manifests", .help = "Print what `kubectl create` takes"},
           {.name = "--agent",
            .value = "SOURCE",
            .help = "An image that has muster-agent, or its URL"}}),
      .examples = {{"Make a chart", "muster export job.yaml --helm chart"},
                   {"Print the objects", "muster export job.yaml --manifests"}},
      .perform = perform,
  };
}

}  // namespace muster::cli
