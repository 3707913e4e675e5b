#include "resources/services/service_adapter.h"

#include <fmt/core.h>

#include "base/crypto.h"
#include "base/text.h"
#include "base/utc.h"
#include "resources/scene.h"
#include "resources/services/expiry.h"
#include "resources/services/rollout.h"
#include "resources/services/weights.h"

namespace muster::resources::services {
namespace {

constexpr const char* unfinished = "unfinished";

/// The one that is wanted, or else the one with the most traffic.
const Release* release_to_compare(const Endpoint& endpoint, const std::string& wanted) {
  if (const Release* own = endpoint.release(wanted)) return own;
  if (endpoint.releases.empty()) return nullptr;
  return &*std::ranges::max_element(endpoint.releases, {}, &Release::share);
}

Settings settings_of(const Endpoint& endpoint, const Resource& service, const std::string& proven) {
  const Release* release = release_to_compare(endpoint, service.setting("version"));
  if (release == nullptr) return {{"version", "none"}};
  Settings settings{{"version", release->version + (release->is_ready ? "" : ", not healthy")},
                    {"replicas", release->scale.replicas.text()}};
  if (release->scale.is_elastic())
    settings["target_load"] = fmt::format("{}%", release->scale.load);
  if (endpoint.splits_by_replicas && release->share < 100) settings = {*settings.find("version")};
  // A version that has no other beside it has all the traffic, whatever its `canary`.
  if (endpoint.releases.size() > 1 || release->share < 100)
    settings["canary"] =
        fmt::format("{}%{}", release->share, release->version == proven ? " beside one" : "");
  if (const Release* stable = stable_in(endpoint, service.setting("version"), proven)) {
    settings["stable_version"] = stable->version;
    settings["stable_replicas"] = stable->scale.replicas.text();
  }
  return settings;
}

}  // namespace

Result<> ServiceAdapter::read(const Declaration& declaration, Resource& service) const {
  TRY(read_definition(declaration, env(), service));
  return platform_->read(declaration, service);
}

Result<> ServiceAdapter::settle(Resource& service) const {
  TRY(platform_->settle(service));
  return settle_version(scene_, service);
}

Result<std::optional<Sighting>> ServiceAdapter::look(const Resource& service) const {
  const std::optional<Endpoint> endpoint = TRY(platform_->find(service));
  const Result<std::string> sign = read_file(sign_of(service));
  if (!endpoint && !sign) return std::nullopt;
  Sighting seen{.owner = installation(), .settings = {{"version", "none"}}};
  if (endpoint) {
    seen = {endpoint->owner,
            settings_of(*endpoint, service, read_file(proven_file(service)).value_or("")),
            {{"url", endpoint->url}},
            endpoint->condition,
            endpoint->trouble};
    seen.outputs["version"] = seen.settings["version"];
    seen.settings.insert(endpoint->settings.begin(), endpoint->settings.end());
    seen.outputs.insert(endpoint->outputs.begin(), endpoint->outputs.end());
  }
  if (sign == unfinished) seen.settings["version"] = unfinished;
  const Expiry expiry = expiry_of(scene_.home(), service.name);
  seen.settings["expires"] = expiry.setting;
  if (expiry.at) seen.outputs["expires_at"] = format_utc(*expiry.at);
  return seen;
}

Result<> ServiceAdapter::make(const Resource& service,
                              const std::optional<Sighting>& /*seen*/) const {
  for (const std::string& name : Definition::of(service).secrets) {
    if (value_of(env(), name).empty())
      return bad_input(fmt::format("the secret `{}` is not set", name),
                       fmt::format("export {}=...", name));
  }
  if (parse_timestamp(service.setting("expires")).value_or(Instant::max()) <= wall_time())
    return bad_input("its `expires` has passed");
  TRY(make_private_folder(folder_of(scene_.home(), service.name)));
  TRY(write_file_atomically(sign_of(service), unfinished));
  // First, so that it holds even if this command is cut off.
  const Expiry former = expiry_of(scene_.home(), service.name);
  TRY(set_expiry(scene_.home(), service.name, former.changed_to(service.setting("expires")),
                 env()));
  const auto on_restored = [&](bool is_closed) {
    if (is_closed) return remove_tree(sign_of(service));
    std::ignore = write_file_atomically(sign_of(service), "");
    std::ignore = set_expiry(scene_.home(), service.name, former, env());
  };
  if (TRY(roll_out(*platform_, service, read_file(proven_file(service)).value_or(""),
                   on_restored))) {
    TRY(write_file_atomically(proven_file(service), service.setting("version")));
    forget_other_weights(scene_.home(), service);
  }
  return write_file_atomically(sign_of(service), "");
}

Result<> ServiceAdapter::remove(const Resource& service) const {
  TRY(make_private_folder(folder_of(scene_.home(), service.name)));
  TRY(write_file_atomically(sign_of(service), unfinished));
  return platform_->close(service);
}

/// A stable version beside a canary is taken to have the same machines.
Price ServiceAdapter::price(const Resource& service) const {
  Price total = platform_->price(service);
  if (Definition::of(service).canary == 0 || !service.settings.contains("stable_replicas") ||
      service.setting("stable_version") == service.setting("version"))
    return total;
  Resource stable = service;
  stable.settings["replicas"] = service.setting("stable_replicas");
  const Price more = platform_->price(stable);
  total.least += more.least;
  total.most += more.most;
  return total;
}

Result<> ServiceAdapter::connect(const Resource& service) const {
  ensure_reaper(scene_.home(), service.name, env());
  return {};
}

void ServiceAdapter::disconnect(const Resource& service) const {
  remove_tree(folder_of(scene_.home(), service.name));
}

fs::path ServiceAdapter::sign_of(const Resource& service) const {
  std::string place = service.where();
  for (const auto& [key, value] : service.scope) place += " " + value;
  return folder_of(scene_.home(), service.name) / fmt::format("place-{:.8}", digest_of(place));
}

}  // namespace muster::resources::services
