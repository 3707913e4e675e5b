#pragma once

#include "cli/arguments.h"

namespace muster::cli {

/// Succeeds on `--yes`, or on a yes to `question` at the terminal. Otherwise `refusal` is the
/// error.
Result<> get_consent(const Arguments& arguments, std::string_view question, std::string refusal);

}  // namespace muster::cli
