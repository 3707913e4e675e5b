#include "server/settings.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"
#include "net/http.h"

namespace muster::server {
namespace {

using spec::Field;

spec::Vocabulary vocabulary() {
  return {.paths = {"server.places", "server.requests_per_minute", "server.request_size",
                    "server.folder_size", "server.webhooks", "server.webhooks.url",
                    "server.webhooks.url_env", "server.webhooks.format", "server.webhooks.events",
                    "server.webhooks.secret_env"}};
}

Result<std::string> read_variable(const Field& field, const Environment& env) {
  const std::string name(trim(TRY(field.text())));
  std::string value(trim(value_of(env, name)));
  if (!value.empty()) return value;
  return field.refuse(fmt::format("`{}` is not set in the server's environment", printable(name)));
}

Result<std::string> read_choice(const Field& field, const std::vector<std::string>& choices) {
  std::string word = to_lower(trim(TRY(field.text())));
  if (std::ranges::count(choices, word) > 0) return word;
  return field.refuse(fmt::format("`{}` is not valid for {}", printable(word), field.name()),
                      spec::suggest(word, choices));
}

Result<Webhook> read_webhook(const Field& map, const Environment& env) {
  TRY(map.check_keys(vocabulary(), "server.webhooks"));
  Webhook hook;
  const auto variable = map.find("url_env");
  const Field url = variable ? *variable : TRY(map.require("url"));
  hook.url = variable ? TRY(read_variable(url, env)) : std::string(trim(TRY(url.text())));
  // The URL is not repeated, since it is often the secret.
  if (!net::parse_url(hook.url.substr(0, hook.url.find('?')))) {
    return url.refuse("the webhook's URL is not one such as https://HOST/PATH");
  }
  if (const auto field = map.find("format")) {
    hook.is_for_slack = TRY(read_choice(*field, {"json", "slack"})) == "slack";
  }
  if (const auto field = map.find("events")) {
    const std::vector<std::string> all(hook.events.begin(), hook.events.end());
    hook.events.clear();
    for (const Field& item : field->items()) hook.events.insert(TRY(read_choice(item, all)));
  }
  if (const auto field = map.find("secret_env")) hook.secret = TRY(read_variable(*field, env));
  return hook;
}

}  // namespace

Result<Settings> Settings::read(const spec::Config& config, const Environment& env) {
  Settings settings;
  if (!config.server) return settings;
  const Field& map = *config.server;
  TRY(map.check_keys(vocabulary(), "server"));
  if (const auto field = map.find("requests_per_minute")) {
    settings.requests_per_minute = TRY(field->integer(1, 100'000'000));
  }
  if (const auto field = map.find("request_size"))
    settings.request_size = TRY(field->as(parse_size));
  if (const auto field = map.find("folder_size")) settings.folder_size = TRY(field->as(parse_size));
  const auto places = map.find("places");
  for (const Field& item : places ? places->items() : std::vector<Field>()) {
    const std::string text(trim(TRY(item.text())));
    const auto parts = split(text, '/');
    settings.places.push_back({to_lower(parts.front()), {parts.begin() + 1, parts.end()}});
  }
  const auto hooks = map.find("webhooks");
  for (const Field& item : hooks ? hooks->items() : std::vector<Field>()) {
    settings.webhooks.push_back(TRY(read_webhook(item, env)));
  }
  return settings;
}

}  // namespace muster::server
