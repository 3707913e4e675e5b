#include "storage/buckets.h"

#include "clouds/buckets.h"
#include "storage/services.h"

namespace muster::storage {

Environment bucket_environment(const std::vector<std::string>& uris, const Environment& caller) {
  Environment env;
  for (const std::string& uri : uris) {
    const auto parsed = BucketUri::parse(uri);
    if (!parsed) continue;
    const ServiceRules& rules = rules_for(parsed->service);
    env.merge(rules.collect(clouds::with_bucket_settings(parsed->text(), caller)));
    for (const auto& variable : caller) {
      if (variable.first.starts_with(rules.option_prefix)) env.insert(variable);
    }
  }
  return env;
}

}  // namespace muster::storage
