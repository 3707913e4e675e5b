#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace muster::spec {

/// The keys that a kind of file may hold, each as a path: "limits", "limits.restarts". The keys of
/// a list's items lie directly under the list's.
struct Vocabulary {
  std::vector<std::string> paths;

  /// What other tools and other habits call a key, with its path here.
  std::map<std::string, std::string, std::less<>> synonyms;

  /// Refuses a key that the map at `section` may not hold, saying what was probably meant. The top
  /// level is "", and may also hold `$schema`, and keys that start with `x-` as a place for
  /// anchors.
  Result<> check(std::string_view section, std::string_view key) const;
};

/// A hint for a `word` that is not among `choices`: the nearest of them, or else all.
std::string suggest(std::string_view word, std::span<const std::string> choices);

}  // namespace muster::spec
