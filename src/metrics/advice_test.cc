#include "metrics/advice.h"

#include <gmock/gmock.h>

#include "base/units.h"

namespace muster::metrics {
namespace {

using protocol::GpuSample;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr double hour = 3600;

/// Starts as a healthy job on two nodes of four H100s.
class AdviceTest : public testing::Test {
 protected:
  AdviceTest() {
    for (int node = 0; node < 2; ++node) {
      protocol::Sample mean{.host = {.cpu_percent = 20}};
      for (int index = 0; index < 4; ++index) {
        mean.gpus.push_back({static_cast<float>(index), 98, 45, static_cast<float>(70 * gib),
                             static_cast<float>(80 * gib), 650, 700, 65, 1900, 60, 0, 0});
      }
      evidence.nodes.push_back({node, mean});
    }
  }

  GpuSample& gpu(int node, int index) { return evidence.nodes[node].mean.gpus[index]; }
  void set_all(float GpuSample::* figure, float value) {
    for (SteadyNode& node : evidence.nodes) {
      for (GpuSample& each : node.mean.gpus) each.*figure = value;
    }
  }
  void make_light() {
    set_all(&GpuSample::memory_bytes, static_cast<float>(12 * gib));
    set_all(&GpuSample::watts, 175);
    set_all(&GpuSample::memory_traffic_percent, 10);
  }
  std::vector<Waste> kinds() const {
    std::vector<Waste> kinds;
    for (const Advice& advice : advise(evidence)) kinds.push_back(advice.kind);
    return kinds;
  }
  Advice first() const { return advise(evidence).at(0); }

  Evidence evidence{.makes_steps = true,
                    .alternatives = {{"small", 24 * gib, 0.35, 0.25, 0.2}},
                    .saving = {.running_seconds = 10 * hour,
                               .checkpoints = 20,
                               .bytes = 100 * gib,
                               .stalled_seconds = 400,
                               .failures = 1,
                               .lost_seconds = 900}};
};

TEST_F(AdviceTest, AHealthyJobGetsNone) { EXPECT_THAT(kinds(), IsEmpty()); }

TEST_F(AdviceTest, NothingIsMadeOfFiguresThatAreNotReported) {
  for (const auto figure : {&GpuSample::use_percent, &GpuSample::memory_bytes, &GpuSample::watts}) {
    set_all(figure, protocol::unknown);
  }
  EXPECT_THAT(kinds(), IsEmpty());
  EXPECT_THAT(advise({}), IsEmpty());
}

TEST_F(AdviceTest, UntouchedGpus) {
  gpu(1, 2) =
      gpu(1, 3) = {.index = 2, .use_percent = 0, .memory_bytes = static_cast<float>(400 * mib)};
  EXPECT_THAT(kinds(), ElementsAre(Waste::untouched_gpus));
  EXPECT_EQ(first().share, 0.25);
  EXPECT_THAT(first().evidence, HasSubstr("GPU 2 of node 1 and 1 more"));
}

TEST_F(AdviceTest, GpusThatCameWithTheMachineAreUntouched) {
  evidence.unrequested_gpus = 8;
  EXPECT_THAT(kinds(), ElementsAre(Waste::untouched_gpus));
  EXPECT_EQ(first().share, 0.5);
}

TEST_F(AdviceTest, AGpuThatHoldsAModelIsNotUntouched) {
  set_all(&GpuSample::use_percent, 0);
  evidence.makes_steps = false;
  EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(AdviceTest, StarvedInput) {
  set_all(&GpuSample::use_percent, 38);
  EXPECT_THAT(kinds(), ElementsAre(Waste::starved_input));
  EXPECT_NEAR(first().share, 0.6, 0.01);
  EXPECT_THAT(first().remedy, HasSubstr("more workers"));
  for (SteadyNode& node : evidence.nodes) node.mean.host.cpu_percent = 97;
  EXPECT_THAT(first().remedy, HasSubstr("more `cpus`"));
}

TEST_F(AdviceTest, TimeSpentSavingIsNotStarvation) {
  set_all(&GpuSample::use_percent, 60);
  evidence.saving.checkpoints = 300;
  evidence.saving.stalled_seconds = 3.5 * hour;
  EXPECT_THAT(kinds(), ElementsAre(Waste::frequent_checkpoints));
}

TEST_F(AdviceTest, AThrottledStraggler) {
  gpu(1, 3).throttled_percent = 90;
  gpu(1, 3).megahertz = 1330;
  EXPECT_THAT(kinds(), ElementsAre(Waste::straggler));
  EXPECT_THAT(first().finding, HasSubstr("GPU 3 of node 1"));
  EXPECT_NEAR(first().share, 0.3, 0.001);
}

TEST_F(AdviceTest, AStragglerWhoseHostIsSlow) {
  gpu(0, 0).use_percent = 49;
  EXPECT_THAT(kinds(), ElementsAre(Waste::straggler));
}

TEST_F(AdviceTest, SmallDifferencesMakeNoStraggler) {
  gpu(0, 0).use_percent = 85;
  gpu(0, 1).megahertz = 1600;  // At its power cap.
  gpu(0, 2).throttled_percent = 70;
  EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(AdviceTest, ACheaperGpu) {
  make_light();
  EXPECT_THAT(kinds(), ElementsAre(Waste::cheaper_gpu));
  EXPECT_DOUBLE_EQ(first().share, 0.8);
}

TEST_F(AdviceTest, ALargerBatchIfNoCheaperGpuWouldDo) {
  make_light();
  evidence.alternatives = {{"too small", static_cast<float>(12 * gib), 0.5, 0.5, 0.1},
                           {"too slow", 24 * gib, 0.1, 0.5, 0.1},
                           {"hardly cheaper", static_cast<float>(80 * gib), 0.9, 0.9, 0.9}};
  EXPECT_THAT(kinds(), ElementsAre(Waste::larger_batch));
}

TEST_F(AdviceTest, SpareMemoryIsNoWasteAtFullPower) {
  set_all(&GpuSample::memory_bytes, static_cast<float>(12 * gib));
  EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(AdviceTest, FrequentCheckpoints) {
  evidence.saving = {10 * hour, 120, 100 * gib, 120 * 60, 0, 0};
  EXPECT_THAT(kinds(), ElementsAre(Waste::frequent_checkpoints));
  EXPECT_EQ(first().remedy, "save about every 53m39s");
}

TEST_F(AdviceTest, FrequentCheckpointsAreRightIfTheyAreQuickOrFailuresAreMany) {
  evidence.saving = {10 * hour, 120, 100 * gib, 120 * 2, 0, 0};
  EXPECT_THAT(kinds(), IsEmpty());
  evidence.saving = {10 * hour, 120, 100 * gib, 120 * 60, 40, 40 * 150};
  EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(AdviceTest, ALongEvaluationIsNotPutDownToASmallCheckpoint) {
  evidence.saving = {10 * hour, 120, 50 * mib, 120 * 60, 0, 0};
  EXPECT_THAT(kinds(), IsEmpty());
}

TEST_F(AdviceTest, RareCheckpoints) {
  evidence.saving = {10 * hour, 4, 100 * gib, 80, 3, 3 * hour};
  EXPECT_THAT(kinds(), ElementsAre(Waste::rare_checkpoints));
  EXPECT_EQ(first().evidence, "3 failures undid 3h00m of 10h00m, with 4 checkpoints");
}

TEST_F(AdviceTest, RareCheckpointsAreRightIfFailuresAreRare) {
  evidence.saving = {10 * hour, 4, 100 * gib, 80, 1, 2 * hour};
  EXPECT_THAT(kinds(), IsEmpty());
}

}  // namespace
}  // namespace muster::metrics
