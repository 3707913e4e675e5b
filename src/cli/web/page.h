#pragma once

#include <optional>

#include "server/http.h"

namespace muster::cli::web {

/// A file of the dashboard's, if `path` names one. They hold no data, and so need no token.
std::optional<server::Response> page_at(std::string_view path);

std::string_view openapi_document();

}  // namespace muster::cli::web
