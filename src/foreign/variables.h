#pragma once

#include <map>
#include <set>

#include "foreign/draft.h"

namespace muster::foreign {

/// A job's `env` and `secrets`, where other tools allow more than Muster does.
class Variables {
 public:
  explicit Variables(Draft& draft);

  Result<> set(const std::string& name, const std::string& value, const Field& from);
  /// One that the file leaves to whoever runs it: a flag gives it, or it is taken as a secret.
  Result<> require(const std::string& name, const Field& from);
  /// Likewise, but `value_of` never tells its value.
  Result<> require_secret(const std::string& name, const Field& from);
  /// One that holds the value of the secret `source`.
  Result<> alias(const std::string& name, const std::string& source, const Field& from);

  /// From a flag, the file or, if it is required, the caller.
  std::optional<std::string> value_of(const std::string& name) const;

  /// Lines of shell, for those that `env` would refuse.
  std::string exports() const;

 private:
  Draft& draft_;
  std::map<std::string, std::string> given_;  ///< By flags.
  std::map<std::string, std::string> values_;
  std::set<std::string> secrets_;
  std::string aliases_;
  std::string exports_;
};

}  // namespace muster::foreign
