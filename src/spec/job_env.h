#pragma once

#include <vector>

#include "base/error.h"
#include "base/process.h"
#include "spec/field.h"
#include "spec/job.h"

namespace muster::spec {

/// Whether `env` takes a variable of this name.
bool may_stand_in_env(const std::string& name);

/// Reads `env`, `secrets` and `registry_auth` into a job that has its `image`.
Result<> read_variables(const Field& file, Job& job);

/// For a file that `read_variables` took: secrets and a password that `caller_env` lacks, and a
/// value that expects a shell.
std::vector<Error> warnings_about_variables(const Field& file, const Environment& caller_env);

}  // namespace muster::spec
