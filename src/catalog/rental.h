#pragma once

#include "catalog/offer.h"
#include "spec/job.h"

namespace muster::catalog {

/// For a cloud's offer that has a price, and a job that uses `gpus` of each machine's.
spec::Rental rental_of(const Offer& offer, int gpus);

}  // namespace muster::catalog
