#pragma once

#include "catalog/offer.h"
#include "resources/adapter.h"

/// What all pools have: the settings `instance_type`, `gpus`, `spot` and `nodes`. A `service` is
/// the one whose offers in the catalog are the pool's.
namespace muster::resources {

struct Bounds {
  int least = 0;
  int most = 0;

  /// From "0..8" or "4".
  static std::optional<Bounds> parse(std::string_view text);
  static Bounds of(const Resource& pool) { return parse(pool.setting("nodes")).value_or(Bounds{}); }
  std::string text() const;
};

Result<> read_nodes(const Declaration& declaration, Resource& pool);
/// Without an `instance_type`, it takes the cheapest that has just those GPUs.
Result<> read_machine_type(const Declaration& declaration, const Scene& scene,
                           std::string_view service, Resource& pool);
Result<> read_idle(const Declaration& declaration, Resource& pool, std::chrono::seconds least);
std::string idle_text(Millis idle);

/// One that has a price. It lasts as long as the scene.
std::optional<catalog::Offer> offer_for(const Scene& scene, std::string_view service,
                                        const Resource& pool);

Price price_of_machines(const Scene& scene, std::string_view service, const Resource& pool);

/// The catalog's spelling of a type, if it has that one.
std::string spelling_of(const Scene& scene, std::string_view service, const Resource& pool,
                        const std::string& type);

/// That make a job ask for the pool's machines.
Settings job_defaults_for(const Resource& pool);

}  // namespace muster::resources
