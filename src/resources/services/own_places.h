#pragma once

#include "resources/services/platform.h"

/// What the user's own machines and clusters have in common, as places that serve.
namespace muster::resources::services {

/// Its `gpus`. Such a place has no registered models.
Result<> read_own_needs(const Declaration& declaration, Resource& service);

Price price_at(std::optional<double> usd_per_replica_hour, const Resource& service);

/// `url` has no path.
Result<net::Response> call_gateway(const Scene& scene, const Resource& service,
                                   const std::string& url, const std::string& token,
                                   const Question& question, const net::Sink& sink);

}  // namespace muster::resources::services
