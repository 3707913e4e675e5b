#pragma once

#include <span>
#include <string_view>

#include "base/error.h"

/// Muster's own parsers, each as a function of any bytes.
namespace muster::fuzz {

struct Reader {
  std::string_view name;  ///< Also that of its folder in `samples`.
  /// Gives whether the bytes were understood. It fails only if the parser broke a promise.
  Result<bool> (*read)(std::string_view bytes);
};

std::span<const Reader> all_readers();

}  // namespace muster::fuzz
