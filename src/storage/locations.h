#pragma once

#include <string>
#include <string_view>

#include "protocol/location.h"

/// What can be told of an `Access::location` by its text.
namespace muster::storage {

inline bool is_behind_link(std::string_view location) {
  return location.starts_with(protocol::link_scheme);
}

inline bool is_bucket(std::string_view location) {
  return !location.empty() && !location.starts_with('/') && !is_behind_link(location);
}

/// Whether it lies in a folder that is named after the run, where no one else has put anything.
inline bool is_runs_own(std::string_view location, const std::string& run_id) {
  return location.find("/" + run_id + "/") != std::string_view::npos;
}

}  // namespace muster::storage
