#pragma once

#include "cli/arguments.h"
#include "spec/job_file.h"

/// `--env-file`, and which of a job's variables are secrets.
namespace muster::cli {

inline constexpr std::string_view env_file_flag = "--env-file";

Result<Environment> read_env_files(const Arguments& arguments);

/// Of the file's `secrets`, its registry's password, and `--secret`.
Result<std::vector<std::string>> secrets_named_in(const spec::JobInput& input);

/// A secret of the job's joins this process's environment, where it is looked for. Any other
/// variable is set as by an `--env` that comes first.
Result<> add_variables(const Environment& variables, spec::JobInput& input);

}  // namespace muster::cli
