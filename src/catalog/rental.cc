#include "catalog/rental.h"

namespace muster::catalog {
namespace {

/// The most that a managed service is known to add to a machine's price.
constexpr double highest_surcharge = 0.4;

}  // namespace

spec::Rental rental_of(const Offer& offer, int gpus) {
  const MachineType& machine = *offer.machine;
  spec::Rental rental{.instance_type = machine.name,
                      .spot = offer.spot,
                      .usd_per_hour = *offer.usd_per_hour,
                      .most_usd_per_hour = *offer.usd_per_hour,
                      .gpu_model = machine.gpu != nullptr ? machine.gpu->name : "",
                      .gpus = gpus,
                      .fabric = machine.fabric,
                      .gpus_fitted = machine.gpus.value_or(0),
                      .scheme = offer.cloud->scheme};
  // Spot never costs more than on demand.
  if (offer.spot && !offer.is_own_price) {
    rental.most_usd_per_hour =
        std::max(rental.usd_per_hour, offer.on_demand_usd_per_hour.value_or(0));
  }
  if (offer.lacks_surcharge) rental.most_usd_per_hour *= 1 + highest_surcharge;
  return rental;
}

}  // namespace muster::catalog
