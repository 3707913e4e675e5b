#include "targets/rented/permissions.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"

namespace muster::targets::rented {

std::vector<Permission> permissions_for(std::span<const Need> needs,
                                        std::span<const spec::Place> places, char separator) {
  std::vector<Permission> permissions;
  for (const Need& need : needs) {
    if (!need.target.empty() && std::ranges::count(places, need.target, &spec::Place::target) == 0)
      continue;
    for (const std::string_view verb : split(need.verbs, ' '))
      permissions.push_back({fmt::format("{}{}{}", need.resource, separator, verb), need.is_vital});
  }
  return permissions;
}

std::string role_hint(const spec::Place& place) {
  return fmt::format("`muster doctor {} --policy` prints a role with what is needed", place.target);
}

Finding finding_on_lack(std::span<const Permission> lacking, const spec::Place& place) {
  if (lacking.empty()) return {.detail = "all that Muster needs is allowed"};
  std::vector<std::string> names(lacking.size());
  std::ranges::transform(lacking, names.begin(), &Permission::name);
  const bool is_vital = std::ranges::any_of(lacking, &Permission::is_vital);
  return {.health = is_vital ? Health::error : Health::warning,
          .detail = "not allowed: " + join(names, ", "),
          .hint = role_hint(place)};
}

}  // namespace muster::targets::rented
