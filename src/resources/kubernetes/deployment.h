#pragma once

#include "resources/adapter.h"

namespace muster::resources::kubernetes {

/// A service as a Service, and a Deployment for each version.
extern const Kind deployment;

}  // namespace muster::resources::kubernetes
