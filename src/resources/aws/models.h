#pragma once

#include "resources/aws/hosting.h"
#include "resources/services/platform.h"

/// A service's models on SageMaker: each version's image, weights and role. Each call blocks.
namespace muster::resources::aws {

/// For the service's version. `standing` are the versions that its endpoint has already.
Result<> make_model(const Hosting& at, const std::vector<std::string>& standing);
Result<> remove_models(const Hosting& at, const services::Shares& kept);
/// The role, the registry and the copies of weights, once no model names them.
Result<> remove_supplies(const Hosting& at);

}  // namespace muster::resources::aws
