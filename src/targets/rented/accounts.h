#pragma once

#include <functional>
#include <string>

#include "base/files.h"
#include "targets/resource.h"

namespace muster::targets::rented {

/// Blocks. For `Target::inventory` at a cloud where one caller reaches many accounts: what leases
/// have in the `usual` one, and in each that has a name in the folder `used`. That there is no
/// usual one is a problem only if there is no other.
Inventory inventory_of_accounts(
    const Result<std::string>& usual, const fs::path& used,
    const std::function<Result<Inventory>(const std::string& id)>& look_in);

}  // namespace muster::targets::rented
