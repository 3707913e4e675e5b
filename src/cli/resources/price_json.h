#pragma once

#include "cli/json_values.h"
#include "resources/resource.h"

namespace muster::cli {

inline Json of_price(const resources::Price& price, double hours) {
  if (!price.is_known) return nullptr;
  return {{"idle", price.least * hours}, {"full", price.most * hours}};
}

}  // namespace muster::cli
