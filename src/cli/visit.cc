#include "cli/visit.h"

#include <algorithm>
#include <functional>

#include <fmt/core.h>

#include "base/text.h"
#include "targets/registry.h"
#include "targets/target.h"

namespace muster::cli {

namespace {

/// Whether `place` is `listed`, or a part of it.
bool lies_in(const spec::Place& place, const spec::Place& listed) {
  std::vector<spec::Place> wholes = targets::services_at(listed);
  wholes.push_back(listed);
  return std::ranges::any_of(wholes, [&](const spec::Place& whole) {
    return (key_of(place) + "/").starts_with(key_of(whole) + "/");
  });
}

}  // namespace

Result<> check_place_for(const Visit& visit, const spec::Place& place,
                         const targets::Context& context, const Home& home) {
  const bool is_rented = targets::is_rented(place);
  if (visit.is_trusted || (visit.only_plans && is_rented)) return {};
  for (const spec::Place& each : is_rented ? targets::services_at(place) : std::vector{place}) {
    if (std::ranges::any_of(visit.places, std::bind_front(lies_in, each))) continue;
    std::vector<std::string> names;
    names.reserve(visit.places.size());
    for (const spec::Place& listed : visit.places) names.push_back(to_string(listed));
    return bad_input(fmt::format("only an admin may run on {}", to_string(each)),
                     names.empty()
                         ? "an admin lists the places for members in the config's `server.places`"
                         : "set `where` to some of: " + join(names, ", "));
  }
  if (is_rented || !TRY(targets::open_target(place, context, home))->capabilities().acts_as_caller)
    return {};
  return bad_input(
      fmt::format("only an admin may run on {}, as the server's own user", to_string(place)),
      "name another place in `where`");
}

spec::TargetRules rules_for(const Visit* visit, spec::TargetRules rules,
                            const targets::Context& context, const Home& home) {
  if (visit == nullptr || visit->is_trusted) return rules;
  // They choose accounts and roles, hosts for the server to log in to, and files for it to send.
  for (auto& [target, read] : rules.block_readers) {
    read = [](const spec::Field& block) -> Result<spec::Block> {
      return block.refuse_key(fmt::format("only an admin may give settings for {}", block.name()),
                              "they come from the server's config");
    };
  }
  rules.check = [visit, context, home, check = rules.check](const spec::Place& place,
                                                            const spec::Job& job) -> Result<> {
    TRY(check_place_for(*visit, place, context, home));
    if (!job.ports.empty()) return bad_input("`ports` would be forwarded to the server");
    return check(place, job);
  };
  return rules;
}

}  // namespace muster::cli
