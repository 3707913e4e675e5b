#include "resources/services/rollout.h"

#include <cmath>

#include <fmt/core.h>

#include "base/text.h"

namespace muster::resources::services {
namespace {

constexpr std::size_t lines_shown = 20;

Shares serving_in(const Endpoint& endpoint) {
  Shares shares;
  for (const Release& each : endpoint.releases) {
    if (each.share > 0) shares[each.version] = each.share;
  }
  return shares;
}

/// So many replicas that a version which takes all the traffic can bear today's.
Scale scale_to_take_over(const Endpoint& endpoint, Scale scale) {
  int serving = 0;
  for (const Release& each : endpoint.releases)
    serving += each.share > 0 ? each.replicas.value_or(0) : 0;
  scale.replicas.least = std::clamp(serving, scale.replicas.least, scale.replicas.most);
  if (!scale.is_elastic()) scale.load = 0;
  return scale;
}

Result<Scale> scale_of_canary(const Endpoint& endpoint, const Release& stable,
                              const Definition& wanted) {
  if (!endpoint.splits_by_replicas) return wanted.scale;
  const int others = std::max(stable.replicas.value_or(0), stable.scale.replicas.least);
  const int own = std::max(
      static_cast<int>(std::lround(1.0 * others * wanted.canary / (100 - wanted.canary))), 1);
  if (const int share = 100 * own / (own + others); share > wanted.canary * 3 / 2) {
    return bad_input(
        fmt::format("traffic is split by replicas here, so one beside {} would get {}%", others,
                    share),
        "raise `canary`, or first give the present version more `replicas`");
  }
  return Scale{{own, own}};
}

std::string last_words(const Platform& platform, const Resource& service) {
  const Result<Logs> logs = platform.logs(service, service.setting("version"));
  if (!logs) return "\nits logs cannot be read: " + logs.error().what;
  std::string text;
  for (const auto& [source, lines] : *logs) {
    // Its replicas have most likely all failed alike.
    if (!text.empty()) break;
    for (const std::string& line : std::span(lines).last(std::min(lines.size(), lines_shown)))
      text += "\n" + line;
  }
  return text;
}

Result<> put_back(const Platform& platform, const Resource& service, const Endpoint& before) {
  const Shares serving = serving_in(before);
  if (serving.empty()) return platform.close(service);
  TRY(platform.keep_only(service, serving));
  for (const auto& [version, share] : serving)
    TRY(platform.scale(service, version, before.release(version)->scale));
  return {};
}

Error roll_back(const Platform& platform, const Resource& service, const Endpoint& before,
                Error why, const OnRestored& on_restored) {
  const std::string version = service.setting("version");
  const std::string logs =
      why.what.find('\n') == std::string::npos ? last_words(platform, service) : "";
  std::string ending;
  if (!serving_in(before).contains(version)) {
    const Result<> restored = put_back(platform, service, before);
    if (restored) on_restored(serving_in(before).empty());
    ending = !restored ? ", and could not be removed (" + restored.error().what + ")"
             : serving_in(before).empty() ? ", and was removed"
                                          : ", and was rolled back";
  }
  why.what = fmt::format("version {} did not come up{}: {}{}", version, ending, why.what, logs);
  return why;
}

}  // namespace

std::vector<std::string> lines_of(std::string_view text) {
  if (text.empty()) return {};
  if (text.ends_with('\n')) text.remove_suffix(1);
  const std::vector<std::string_view> lines = split(text, '\n');
  return {lines.begin(), lines.end()};
}

const Release* stable_in(const Endpoint& endpoint, const std::string& version,
                         const std::string& proven) {
  if (const Release* known = endpoint.release(proven); known != nullptr && known->share > 0)
    return proven == version ? nullptr : known;
  const Release* stable = nullptr;
  for (const Release& each : endpoint.releases) {
    if (each.version != version && each.share > (stable != nullptr ? stable->share : 0))
      stable = &each;
  }
  return stable;
}

Result<bool> roll_out(const Platform& platform, const Resource& service, const std::string& proven,
                      const OnRestored& on_restored) {
  const Definition wanted = Definition::of(service);
  const Endpoint before = TRY(platform.find(service)).value_or(Endpoint{});
  const Release* stable = wanted.canary > 0 ? stable_in(before, wanted.version, proven) : nullptr;
  const Release* own = before.release(wanted.version);
  const bool has_all = own != nullptr && own->share == 100;
  const Scale first = stable != nullptr ? TRY(scale_of_canary(before, *stable, wanted))
                      : has_all         ? wanted.scale
                                        : scale_to_take_over(before, wanted.scale);
  if (own == nullptr || !own->is_ready) {
    Resource sized = service;
    sized.settings["replicas"] = first.replicas.text();
    if (const Result<> launched = platform.launch(sized, stable != nullptr); !launched)
      return Unexpected(roll_back(platform, service, before, launched.error(), on_restored));
  }
  TRY(platform.scale(service, wanted.version, first));
  Shares shares{{wanted.version, 100}};
  if (stable != nullptr)
    shares = {{wanted.version, wanted.canary}, {stable->version, 100 - wanted.canary}};
  TRY(platform.route(service, shares));
  TRY(platform.keep_only(service, shares));
  if (stable == nullptr && first.replicas.least != wanted.scale.replicas.least)
    TRY(platform.scale(service, wanted.version, wanted.scale));
  return stable == nullptr;
}

}  // namespace muster::resources::services
