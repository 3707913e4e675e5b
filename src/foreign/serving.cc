#include "foreign/serving.h"

#include <algorithm>

#include <fmt/core.h>

namespace muster::foreign {

Result<> set_replicas(const Field& least, const Field& most, Draft& draft) {
  constexpr int most_replicas = 10000;
  const int typed = TRY(least.integer(0, most_replicas));
  const int first = std::max(typed, 1);
  const int last = TRY(most.integer(first, most_replicas));
  if (typed == 0)
    draft.warn(least, "a service cannot scale to zero, so one replica is always up, and billed");
  draft.set({"replicas"},
            first == last ? std::to_string(first) : fmt::format("{}..{}", first, last), least);
  return {};
}

void serve_openai_routes(const std::string& predict, const Field& from, Draft& draft) {
  draft.set({"health"}, "/v1/models", from);
  draft.set({"predict"}, predict, from);
}

}  // namespace muster::foreign
