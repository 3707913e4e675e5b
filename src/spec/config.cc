#include "spec/config.h"

#include "base/units.h"
#include "spec/yaml.h"

namespace muster::spec {
namespace {

Vocabulary own_vocabulary() {
  return {.paths = {"controller", "controller.idle", "limits", "limits.default_time", "prices",
                    "server"}};
}

Result<Config> read_own_section(const Field& file) {
  Config config;
  const auto controller = file.find("controller");
  if (!controller) return config;
  TRY(controller->check_keys(own_vocabulary(), "controller"));
  if (const auto idle = controller->find("idle")) {
    config.controller_idle = TRY(idle->as(parse_duration));
  }
  return config;
}

Result<> read_default_limits(const Field& limits, Config& config) {
  TRY(limits.check_keys(own_vocabulary(), "limits"));
  const auto time = limits.find("default_time");
  if (!time) return {};
  config.default_time.reset();
  if (!time->is_off()) config.default_time = TRY(time->duration(std::chrono::seconds(1)));
  return {};
}

}  // namespace

Result<Config> parse_config(const Source& source, std::span<const std::string> sections) {
  const Field file(TRY(parse_yaml(source)));
  Vocabulary vocabulary = own_vocabulary();
  vocabulary.paths.insert(vocabulary.paths.end(), sections.begin(), sections.end());
  TRY(file.check_keys(vocabulary, ""));

  Config config = TRY(read_own_section(file));
  if (const auto limits = file.find("limits")) TRY(read_default_limits(*limits, config));
  config.prices = file.find("prices");
  config.server = file.find("server");
  for (const std::string& name : sections) {
    if (const auto section = file.find(name)) config.sections.emplace(name, *section);
  }
  return config;
}

Result<Config> parse_own_config(const Source& source) {
  return read_own_section(Field(TRY(parse_yaml(source))));
}

}  // namespace muster::spec
