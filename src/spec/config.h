#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "base/error.h"
#include "base/process.h"
#include "base/time.h"
#include "spec/field.h"
#include "spec/source.h"

namespace muster::spec {

/// The user's config file.
struct Config {
  /// How long the controller stays up with nothing to do.
  Millis controller_idle = std::chrono::seconds(60);
  /// The `limits.time` of a paid job that states neither that nor a budget.
  std::optional<Millis> default_time = std::chrono::hours(24);
  std::optional<Field> prices;  ///< The catalog checks it.
  std::optional<Field> server;  ///< `muster server` checks it.
  /// The sections that belong to targets, by name. Each target checks its own.
  std::map<std::string, Field, std::less<>> sections;
};

/// `sections` names the top-level keys that targets may own. Empty text is a valid config.
Result<Config> parse_config(const Source& source, std::span<const std::string> sections);

/// Reads only the `controller` section, whatever the others hold.
Result<Config> parse_own_config(const Source& source);

}  // namespace muster::spec
