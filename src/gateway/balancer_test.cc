#include "gateway/balancer.h"

#include <gtest/gtest.h>

namespace muster::gateway {
namespace {

using Counts = std::map<std::string, int>;

Balancer healthy(const std::vector<Replica>& replicas) {
  Balancer balancer;
  for (const auto& each : balancer.set(replicas)) each->is_healthy = true;
  return balancer;
}

Counts choose(Balancer& balancer, int times) {
  Counts counts;
  while (times-- > 0) ++counts[balancer.choose()->replica.id];
  return counts;
}

TEST(Balancer, AVersionsShareDoesNotDependOnItsReplicas) {
  Balancer balancer = healthy({{"a", 1, "old", 90}, {"b", 2, "new", 10}, {"c", 3, "new", 10}});
  EXPECT_EQ(choose(balancer, 100), (Counts{{"a", 90}, {"b", 5}, {"c", 5}}));
  balancer.all().front()->is_healthy = false;
  EXPECT_EQ(choose(balancer, 10), (Counts{{"b", 5}, {"c", 5}}));
}

TEST(Balancer, PassesOverABusyReplica) {
  Balancer balancer = healthy({{"a", 1}, {"b", 2}});
  balancer.all().front()->in_flight = 1;
  EXPECT_EQ(choose(balancer, 3), (Counts{{"b", 3}}));
}

TEST(Balancer, OneThatDrainsKeepsItsCountAndGetsNoMore) {
  Balancer balancer = healthy({{"a", 1}});
  ++balancer.choose()->in_flight;
  EXPECT_EQ(balancer.set({{"a", 1, "", 0}, {"b", 2}}).size(), 1);
  EXPECT_EQ(balancer.all().front()->in_flight, 1);
  EXPECT_FALSE(balancer.can_choose());
  EXPECT_EQ(balancer.choose(), nullptr);
}

}  // namespace
}  // namespace muster::gateway
