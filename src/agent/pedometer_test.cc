#include "agent/pedometer.h"

#include <gtest/gtest.h>

namespace muster::agent {
namespace {

using namespace std::chrono_literals;

TEST(Pedometer, AveragesSinceTheLastRecordAndCountsWhatAStallAdded) {
  Pedometer pedometer;
  pedometer.hear_step(10, 100, 60s);
  EXPECT_EQ(pedometer.take(0).step_seconds, std::nullopt);

  pedometer.hear_step(20, 100, 70s);
  pedometer.hear_loss(3);
  pedometer.hear_step(30, 100, 80s);
  pedometer.hear_loss(2);
  pedometer.hear_step(40, 100, 120s);
  const protocol::Stepped stepped = pedometer.take(0);
  EXPECT_EQ(stepped.step_seconds, 2);
  EXPECT_EQ(stepped.stalled, 30s);
  EXPECT_EQ(stepped.loss, 2.5);
  EXPECT_EQ(pedometer.take(0).loss, std::nullopt);
}

TEST(Pedometer, ALossThatIsNotANumberIsNotHidden) {
  Pedometer pedometer;
  pedometer.hear_loss(3);
  pedometer.hear_loss(protocol::unknown);
  EXPECT_EQ(pedometer.take(0).loss, HUGE_VAL);
}

}  // namespace
}  // namespace muster::agent
