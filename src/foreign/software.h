#pragma once

#include "foreign/draft.h"

namespace muster::foreign {

/// Shell text that gives a node what `commands` take for granted on other tools' machines: uv,
/// conda, and a `python` that can install packages. It acts only where the node lacks one, and is
/// empty if none is called. `python_version` may be empty. Call it once `image` is set.
std::string software_for(std::string_view commands, std::string_view python_version,
                         const Draft& draft);

}  // namespace muster::foreign
