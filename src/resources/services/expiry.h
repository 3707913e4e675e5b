#pragma once

#include "base/home.h"
#include "spec/field.h"

/// A service's `expires`. A process on this machine waits for that, and then destroys it.
namespace muster::resources::services {

/// A duration, or a date or time in UTC.
Result<std::string> read_expiry(const spec::Field& field);

struct Expiry {
  std::string setting = "never";
  std::optional<Instant> at;

  /// A duration counts from now, unless it is this one's and has not passed.
  Expiry changed_to(const std::string& wanted) const;
};
Expiry expiry_of(const Home& home, const std::string& service);

/// With `ensure_reaper`.
Result<> set_expiry(const Home& home, const std::string& service, const Expiry& expiry,
                    const Environment& env);

/// Starts that process, if the service has an expiry and none is waiting.
void ensure_reaper(const Home& home, const std::string& service, const Environment& env);

/// That process's work. It gives up after some tries, so that a later command's credentials get
/// their turn.
Result<> reap(const Home& home, const std::string& service);

}  // namespace muster::resources::services
