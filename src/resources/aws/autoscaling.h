#pragma once

#include "clouds/aws/session.h"
#include "resources/services/definition.h"

namespace muster::resources::aws {

/// What Application Auto Scaling has of one variant of an endpoint. Each call blocks.
struct Autoscaling {
  clouds::aws::Region region;
  std::string endpoint;
  std::string variant;
  int concurrency = 1;  ///< The requests in flight at which a replica's load is 100%.

  Result<std::optional<services::Scale>> find() const;
  Result<> set(services::Scale scale) const;
  /// With its policy. Succeeds if there is none.
  Result<> remove() const;
};

}  // namespace muster::resources::aws
