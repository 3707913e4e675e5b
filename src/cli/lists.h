#pragma once

#include "base/text.h"
#include "cli/arguments.h"

namespace muster::cli {

/// The values of a flag that may be repeated, or hold a list.
inline std::vector<std::string> listed_in(const Arguments& arguments, std::string_view flag) {
  std::vector<std::string> items;
  for (const std::string& value : arguments.values(flag)) {
    for (const std::string_view item : split(value, ',')) items.emplace_back(trim(item));
  }
  return items;
}

}  // namespace muster::cli
