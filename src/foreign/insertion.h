#pragma once

#include <span>
#include <string>

#include "spec/node.h"
#include "spec/source.h"

namespace muster::foreign {

/// The text of `file` with `value` at the keys of `path`, and with every other line as it was. It
/// is unchanged if that value is there already, and refused if another is.
Result<std::string> with_value_at(const spec::Source& file, std::span<const std::string> path,
                                  const spec::Node& value);

}  // namespace muster::foreign
