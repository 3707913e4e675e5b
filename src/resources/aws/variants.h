#pragma once

#include "resources/aws/hosting.h"
#include "resources/services/platform.h"

/// A service's endpoint on SageMaker, which has a variant for each version. Each call blocks.
namespace muster::resources::aws {

inline std::string variant_of(const std::string& version) { return "v" + version; }

/// Without its URL.
Result<std::optional<services::Endpoint>> find_endpoint(const Hosting& at);
/// Its description once it can take a new variant; empty if there is none. One that has failed
/// takes no change, and is deleted.
Result<Document> ready_endpoint(const Hosting& at);
std::vector<std::string> versions_in(const Document& endpoint);

/// For the service's version, whose model exists. Unless it `is_canary`, it replaces the others.
Result<> add_variant(const Hosting& at, const Document& endpoint, bool is_canary);
Result<> scale_variant(const Hosting& at, const std::string& version, services::Scale scale);
Result<> weigh_variants(const Hosting& at, const services::Shares& shares);

// Both also remove the configs that are then unused.
Result<> keep_variants(const Hosting& at, const services::Shares& kept);
Result<> remove_endpoint(const Hosting& at);

}  // namespace muster::resources::aws
