#pragma once

#include "targets/rented/rented_target.h"

namespace muster::targets::rented {

/// The `Kind` of a cloud's service, whose target is `Service`. `own` is the variable that gets the
/// result, and `facts` gives the cloud's table.
template <class Service, const Kind& own, const Facts& (*facts)()>
constexpr Kind rented_kind(std::string_view name, std::string_view cloud,
                           std::span<const Option> options) {
  return {
      .name = name,
      .has_config = true,
      .places = [](const Setting& setting) { return used_places(own, setting); },
      .open = [](const spec::Place& place,
                 const Setting& setting) { return open_as<Service>(own, facts(), place, setting); },
      .cloud = cloud,
      .options = options};
}

}  // namespace muster::targets::rented
