#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/commands/commands.h"
#include "cli/job_arguments.h"
#include "cli/json.h"
#include "cli/quote.h"
#include "cli/remote/commands.h"
#include "cli/resources/changes.h"
#include "cli/resources/hosts.h"
#include "resources/file.h"

namespace muster::cli {
namespace {

Result<int> report_json(const Result<CheckedJob>& checked) {
  TRY(print(check_json(checked)));
  if (checked) return exit_status::ok;
  return Unexpected(checked.error());
}

Result<std::int64_t> count_resources(const spec::Source& source, const Arguments& arguments) {
  if (TRY(DeclaredHosts::in(arguments))) return 1;
  const Home home = TRY(Home::of(current_environment()));
  const resources::Scene scene(TRY(targets::current_context(home)), home, {});
  const resources::File file =
      TRY(load_declarations(source, arguments, scene, TRY(resources::Records(home).all())));
  return std::ssize(file.resources);
}

Result<int> check_resources(const spec::Source& source, const Arguments& arguments) {
  const Result<std::int64_t> count = count_resources(source, arguments);
  if (arguments.has("--json"))
    return report_json(count.map([](const auto&) { return CheckedJob{}; }));
  if (!count) return Unexpected(count.error());
  return report(fmt::format("The file is {}: {}\n", stdout_palette().good("valid"),
                            counted(*count, "resource")));
}

Result<int> perform(const Arguments& arguments) {
  if (const auto source = resource_file_in(arguments)) return check_resources(*source, arguments);
  if (arguments.has("--json")) return report_json(check_job(arguments, Purpose::check));
  const CheckedJob checked = TRY(check_job(arguments, Purpose::check));
  say_warnings(checked);
  std::int64_t size = 0;
  for (const archive::Entry& file : checked.files) size += file.size;
  const spec::Job& job = checked.jobs.front();
  const std::string subject = checked.sweep ? "The sweep" : "Job " + printable(job.name);
  const std::string runs = checked.sweep ? counted(checked.sweep->size, "run") + " of " : "";
  return report(fmt::format("{} is {}: {}{}, with {} to send\n", subject,
                            stdout_palette().good("valid"), runs, describe_needs(job),
                            format_size(size)));
}

}  // namespace

Subcommand check_command() {
  return {
      .name = "check",
      .summary = "Check a job without running it",
      .details =
          "Takes the same file, flags and command as `run`, or a file for `apply`. It "
          "works\noffline.",
      .operands = {job_file_operand()},
      .command_help = job_command_help,
      .flags = with_job_flags({json_flag("Print the verdict as JSON")}),
      .examples = {{"Check a job file", "muster check job.yaml"},
                   {"Check it as it would run elsewhere",
                    "muster check job.yaml --where ssh/lab --nodes 4"}},
      .perform = perform,
      .at_server = check_at_server,
  };
}

}  // namespace muster::cli
