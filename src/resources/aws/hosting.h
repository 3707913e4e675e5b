#pragma once

#include <nlohmann/json_fwd.hpp>

#include "resources/aws/aws_adapter.h"
#include "resources/services/definition.h"

namespace muster::resources::aws {

/// One service on SageMaker, in its region. Each call blocks.
struct Hosting {
  const Scene& scene;
  const Resource& service;
  services::Definition own;
  Region region;

  /// SageMaker has one code for all refusals. One whose message has `harmless` in it is an empty
  /// reply.
  Result<Document> send(const char* action, const nlohmann::ordered_json& fields,
                        std::string_view harmless = {}) const;
  /// The items of `set` whose names may be those of the service's versions.
  Result<std::vector<Document>> list_versioned(const char* action, const char* set) const;
  /// For all that is made.
  nlohmann::ordered_json tags() const;
};

}  // namespace muster::resources::aws
