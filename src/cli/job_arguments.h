#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "api/messages.h"
#include "archive/snapshot.h"
#include "base/home.h"
#include "cli/arguments.h"
#include "review/review.h"
#include "spec/job_file.h"
#include "targets/context.h"

/// The arguments that describe a job: a file, a command, and flags that override the file.
namespace muster::cli {

Operand job_file_operand();
inline constexpr std::string_view job_command_help = "What to run, in place of the file's `run`";

/// `flags`, followed by those that override a job's fields, `--debug`, `--force` and those of a
/// sweep.
std::vector<Flag> with_job_flags(std::vector<Flag> flags);

/// `flags`, followed by those that override a job's fields.
std::vector<Flag> with_field_flags(std::vector<Flag> flags);

/// `flags`, followed by those that override these fields.
std::vector<Flag> with_flags_for(std::initializer_list<std::string_view> fields,
                                 std::vector<Flag> flags);

std::vector<spec::Override> overrides_in(const Arguments& arguments);

Result<spec::JobInput> input_without_file(const Arguments& arguments, const Environment& env);
/// With the file, which may be another tool's.
Result<spec::JobInput> job_input(const Arguments& arguments, const Environment& env);

Result<std::vector<archive::Entry>> files_to_send(const fs::path& workdir, const Home& home);

/// A valid job, and all that it would be submitted with.
struct CheckedJob {
  Home home;
  targets::Context context;
  std::vector<spec::Job> jobs;  ///< One, or one for each run of the sweep.
  std::optional<api::Sweep> sweep;
  std::vector<std::string> swept_variables;
  std::vector<archive::Entry> files;
  spec::Reading reading;  ///< Of the last job.
  std::vector<Error> warnings;
  std::string plan_summary;  ///< Whole lines; empty for a job without a layout.
  std::optional<double> predicted_tokens_per_second;  ///< Whatever earlier runs have measured.
};

enum class Purpose { check, run };

/// Only for a run may it connect to anything, in order to plan. `defaults` are for the fields that
/// the job leaves out, and `demands` outrank even its flags.
Result<CheckedJob> check_job(const Arguments& arguments, Purpose purpose,
                             std::span<const spec::Override> defaults = {},
                             std::span<const spec::Override> demands = {});

/// Adds a review's warnings, and gives its first error, unless `force` makes warnings of those too.
Result<> heed(review::Verdict verdict, bool force, std::vector<Error>& warnings);

void say_warnings(const CheckedJob& checked);

}  // namespace muster::cli
