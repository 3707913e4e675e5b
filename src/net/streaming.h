#pragma once

#include <functional>

#include "net/http.h"

namespace muster::net {

/// Is given each piece of a body as it comes. An error stops the transfer.
using Sink = std::function<Result<>(std::string_view)>;

/// Like `World::send`, but the body of a success goes to `sink`. The request's `patience` is for
/// each silence, and not for the whole.
Result<Response> stream(const Request& request, const Environment& env, const Sink& sink);

}  // namespace muster::net
