#pragma once

#include "net/streaming.h"

namespace muster::clouds::aws {

/// Reads `application/vnd.amazon.eventstream` in pieces of any size, and gives each event's payload
/// to `sink`. An exception in the stream is an error.
net::Sink payloads_of_events(net::Sink sink);

}  // namespace muster::clouds::aws
