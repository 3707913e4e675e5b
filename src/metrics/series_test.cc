#include "metrics/series.h"

#include <gmock/gmock.h>

#include "base/testing.h"
#include "metrics/stride.h"
#include "metrics/summary.h"

namespace muster::metrics {
namespace {

using namespace std::chrono_literals;
using protocol::Sample;

Sample sample(Millis from, Millis to, float use, float memory = 1) {
  return {.from = Instant(from),
          .to = Instant(to),
          .gpus = {{.index = 0, .use_percent = use, .memory_bytes = memory}}};
}

class SeriesTest : public testing::Test {
 protected:
  ScratchFolder folder;
  fs::path file = folder.path() / "samples";
  Series<Sample> series{file};
};

TEST_F(SeriesTest, TakesOnlyWhatIsNew) {
  for (const Sample& each : {sample(0s, 5s, 10), sample(0s, 5s, 99), sample(0s, 60s, 20)}) {
    ASSERT_TRUE(series.add(each));
  }
  const std::vector<Sample> all = series.all();
  ASSERT_EQ(all.size(), 2);
  EXPECT_EQ(all[0].gpus[0].use_percent, 10);
  EXPECT_EQ(all[1].from, Instant(5s));
  EXPECT_EQ(series.newest()->to, Instant(60s));
}

TEST_F(SeriesTest, ThinningKeepsTheMeanThePeakAndTheNewest) {
  constexpr int count = 2000;
  for (int i = 0; i < count; ++i) {
    ASSERT_TRUE(series.add(sample(i * 5s, (i + 1) * 5s, i % 2 == 0 ? 0 : 100, i == 7 ? 80 : 1)));
  }
  const std::vector<Sample> all = series.all();
  EXPECT_LE(all.size(), Series<Sample>::most_points);
  EXPECT_EQ(all.front().from, Instant(0s));
  EXPECT_EQ(all[all.size() - 100].span(), 5s);
  EXPECT_LT(std::ranges::max(all, {}, &Sample::span).span(), count * 5s / 70);
  const Sample whole = *mean_between(all, Instant(0s), Instant(count * 5s));
  EXPECT_NEAR(whole.gpus[0].use_percent, 50, 0.1);
  EXPECT_EQ(whole.gpus[0].memory_bytes, 80);
  EXPECT_FALSE(protocol::is_known(whole.gpus[0].watts));
}

TEST_F(SeriesTest, GoesOnAfterATornRecord) {
  ASSERT_TRUE(series.add(sample(0s, 5s, 10)));
  ASSERT_TRUE(series.add(sample(5s, 10s, 20)));
  fs::resize_file(file, fs::file_size(file) - 3);
  ASSERT_TRUE(series.add(sample(10s, 15s, 30)));
  ASSERT_EQ(series.all().size(), 2);
  EXPECT_EQ(series.newest()->gpus[0].use_percent, 30);
}

TEST(Sample, FromAnotherReleaseMayHaveOtherFigures) {
  std::string bytes = sample(0s, 5s, 42).pack();
  bytes[18] += 1;
  bytes.append(sizeof(float), '\0');
  EXPECT_EQ(Sample::unpack(bytes)->gpus.at(0).use_percent, 42);
  bytes.pop_back();
  EXPECT_FALSE(Sample::unpack(bytes));
}

TEST(Stride, MergesToTheTimeForEachStep) {
  Stride first{.from = Instant(0s), .to = Instant(10s), .step = 10, .step_seconds = 1, .loss = 4};
  first.absorb(
      {.from = Instant(10s), .to = Instant(20s), .step = 12, .step_seconds = 5, .loss = 2});
  EXPECT_EQ(first.step, 12);
  EXPECT_FLOAT_EQ(first.step_seconds, 20.0F / 12);
  EXPECT_FLOAT_EQ(first.loss, 3);
}

TEST(History, AveragesNodesAndLeavesGapsOut) {
  History history(Instant(0s), Instant(8s));
  history.add(std::vector{sample(0s, 4s, 100), sample(6s, 8s, 10)});
  history.add(std::vector{sample(0s, 2s, 0)});
  std::vector<float> uses;
  for (const Sample& point : history.points()) uses.push_back(point.gpus[0].use_percent);
  EXPECT_THAT(uses, testing::ElementsAre(50, 100, 10));
}

}  // namespace
}  // namespace muster::metrics
