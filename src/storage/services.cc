#include "storage/services.h"

namespace muster::storage {
namespace {

Environment with_prefix(Environment env, std::string_view prefix) {
  std::erase_if(env, [&](const auto& variable) { return !variable.first.starts_with(prefix); });
  return env;
}

}  // namespace

const ServiceRules& rules_for(Service service) {
  if (service == Service::s3) return s3_rules;
  return service == Service::gcs ? gcs_rules : azure_rules;
}

Result<RcloneSettings> configure_rclone(const BucketUri& uri, Environment own,
                                        const Environment& given, RcloneVersion version) {
  const ServiceRules& rules = rules_for(uri.service);
  const Environment options = with_prefix(overlay(own, given), rules.option_prefix);
  // One such as RCLONE_DRY_RUN or RCLONE_EXCLUDE would lose data without a word.
  std::erase_if(own, [](const auto& variable) { return variable.first.starts_with("RCLONE_"); });

  Environment credentials = given;
  std::erase_if(credentials,
                [](const auto& variable) { return variable.first.starts_with("RCLONE_"); });
  RcloneSettings settings = TRY(rules.configure(uri, std::move(own), credentials, version));
  settings.env = overlay(overlay(settings.env, options), settings.fixed);
  settings.env["TZ"] = "UTC";  // Of the times in listings.
  return settings;
}

Environment pick(const Environment& env, std::span<const std::string_view> names) {
  Environment picked;
  for (const std::string_view name : names) {
    if (std::string value = value_of(env, name); !value.empty()) {
      picked.emplace(name, std::move(value));
    }
  }
  return picked;
}

std::string first_of(const Environment& env, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (std::string value = value_of(env, name); !value.empty()) return value;
  }
  return "";
}

Environment overlay(const Environment& under, Environment over) {
  over.insert(under.begin(), under.end());
  return over;
}

void erase_all(Environment& env, std::span<const std::string_view> names) {
  for (const std::string_view name : names) env.erase(std::string(name));
}

}  // namespace muster::storage
