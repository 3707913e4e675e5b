#include "resources/hosts/demand.h"

#include <gtest/gtest.h>

namespace muster::resources::hosts {
namespace {

using namespace std::chrono_literals;

TEST(Demand, FollowsALastingLoadUpAtOnceAndDownAfterALull) {
  Demand demand;
  Millis now{};
  const auto after = [&](Millis span, double busy) {
    int replicas = 0;
    for (const Millis end = now + span; now < end; now += 200ms)
      replicas = demand.replicas_for(busy, now);
    return replicas;
  };
  EXPECT_EQ(after(10s, 0.2), 1);
  EXPECT_EQ(after(200ms, 10), 1);
  EXPECT_EQ(after(10s, 0), 1);
  EXPECT_EQ(after(6s, 3.5), 4);
  EXPECT_EQ(after(100s, 0.5), 4);
  EXPECT_EQ(after(30s, 0.5), 1);
}

}  // namespace
}  // namespace muster::resources::hosts
