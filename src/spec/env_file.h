#pragma once

#include "base/process.h"
#include "spec/source.h"

namespace muster::spec {

/// Reads lines of `NAME=VALUE`, with the `export`, quotes and comments of a `.env` file. Nothing is
/// expanded, and the last of a name wins. No error repeats a value, since it may be a secret.
Result<Environment> parse_env_file(const Source& source);

}  // namespace muster::spec
