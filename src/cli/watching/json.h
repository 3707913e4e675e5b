#pragma once

#include <string>

#include "api/measures.h"

namespace muster::cli {

/// For `top --json` and the API, under the same promise as `cli/json.h`.
std::string metrics_json(const api::Measures& measures, int indent = 2);

}  // namespace muster::cli
