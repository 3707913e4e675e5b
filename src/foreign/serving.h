#pragma once

#include "foreign/draft.h"

/// What other tools' services have in common.
namespace muster::foreign {

Result<> set_replicas(const Field& least, const Field& most, Draft& draft);

/// For a server with OpenAI's API, which lists its models once it is ready.
void serve_openai_routes(const std::string& predict, const Field& from, Draft& draft);

}  // namespace muster::foreign
