#pragma once

#include "foreign/draft.h"

namespace muster::foreign {

/// Other tools describe a service or a pool with the fields of a job. This keeps those that `kind`
/// has, and the first where it takes no list.
Result<spec::Node> narrow(const spec::Node& tree, Kind kind, std::vector<Error>& warnings);

}  // namespace muster::foreign
