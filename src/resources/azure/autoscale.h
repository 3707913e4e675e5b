#pragma once

#include "resources/azure/azure_adapter.h"
#include "resources/services/definition.h"

namespace muster::resources::azure {

inline constexpr apis::Api monitor{"Microsoft.Insights", "2022-10-01"};

/// Azure Monitor's setting that scales one deployment. Each call blocks.
struct Autoscale {
  Subscription subscription;
  std::string id;
  std::string deployment;

  Result<std::optional<services::Scale>> find() const;
  Result<> set(services::Scale scale, const std::string& region, bool has_gpus) const;
  /// Succeeds if there is none.
  Result<> remove() const;
};

}  // namespace muster::resources::azure
