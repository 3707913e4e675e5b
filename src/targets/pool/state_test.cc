#include "targets/pool/state.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace muster::targets::pool {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

class PoolState : public testing::Test {
 protected:
  void await(const std::string& id, const std::vector<int>& slots) {
    state.stake({.id = id, .slots = slots, .awaited = slots});
  }

  /// As far as the provider's granting it.
  void grant(int slot) {
    state.order({slot});
    state.lease.machines.back().id = "i-" + std::to_string(slot);
  }

  void boot(int slot) {
    grant(slot);
    state.lease.machines.back().agent = "/agent";
    Member& member = state.members.back();
    member = {slot, member.serial, state.idle_of(member), now, "digest"};
  }

  bool is_served(const std::string& id, Millis later = {}) const {
    return state.is_served(*state.claim(id), "digest", now + later);
  }

  Instant now = Instant() + 1000h;
  State state{
      .terms = {1, 4, 10min}, .phase = Phase::open, .bucket = "s3://own", .granted_at = now};
};

TEST_F(PoolState, AGangIsServedOnlyOnceAllItsMachinesAreWarm) {
  boot(0);
  await("a", {0, 1, 2});
  EXPECT_THAT(state.vacancies(), ElementsAre(1, 2));
  boot(1);
  grant(2);
  EXPECT_THAT(state.vacancies(), IsEmpty());
  EXPECT_FALSE(is_served("a"));
  await("a", {0, 1});
  EXPECT_TRUE(is_served("a"));
}

TEST_F(PoolState, AMachineThatMayBeEndingItselfIsNotWarm) {
  boot(0);
  boot(1);
  await("standing", {0});
  await("surplus", {1});
  EXPECT_TRUE(is_served("surplus", 4min));
  EXPECT_FALSE(is_served("surplus", 6min));
  EXPECT_TRUE(is_served("standing", 50min));
  EXPECT_FALSE(state.is_served(*state.claim("standing"), "a later agent", now));
  state.terms.least = 0;
  EXPECT_FALSE(is_served("standing"));
}

TEST_F(PoolState, AWantOfRoomTurnsAwayOnlyTheLatestAndSparesWhatBoots) {
  await("booting", {0});
  grant(0);
  await("first", {1});
  await("second", {2, 3});
  state.order(state.vacancies());
  EXPECT_EQ(state.take_refusal({Remedy::try_elsewhere, "no capacity"}).size(), 3);
  EXPECT_TRUE(state.must_cull);
  EXPECT_TRUE(state.claim("second")->refusal);
  EXPECT_FALSE(state.claim("booting")->refusal);
  EXPECT_THAT(state.vacancies(), ElementsAre(1));
  await("second", {2, 3});
  EXPECT_TRUE(state.claim("second")->refusal);
}

TEST_F(PoolState, AFailureToBootRefusesAllWhoAwaitThat) {
  boot(0);
  await("warm", {0});
  await("a", {1});
  await("b", {1, 2});
  grant(1);
  grant(2);
  state.take_refusal({.what = "no login"});
  EXPECT_FALSE(state.claim("warm")->refusal);
  EXPECT_TRUE(state.claim("a")->refusal && state.claim("b")->refusal);
  EXPECT_EQ(state.members.size(), 1);
}

TEST_F(PoolState, AMachineOnItsWayIsWantedWhileAnyoneAwaitsIt) {
  await("a", {1});
  await("b", {1});
  grant(1);
  state.withdraw("a");
  EXPECT_FALSE(state.is_unwanted(state.members.front()));
  state.withdraw("b");
  EXPECT_TRUE(state.is_unwanted(state.members.front()));
}

TEST_F(PoolState, OneGrantServesEveryRunOfAJob) {
  spec::Job job{.checkpoints = "s3://own/runs/${MUSTER_RUN_ID}/checkpoints", .outputs = "/nfs/out"};
  EXPECT_EQ(state.reach_of(job), Reach{});
  job.outputs = "s3://models/llama/try-${MUSTER_RUN_ID}/final";
  job.inputs = {{.from = "s3://own/runs-of-others"}};
  const Reach reach{.outputs = "s3://models/llama", .inputs = {"s3://own/runs-of-others"}};
  EXPECT_EQ(state.reach_of(job), reach);
  EXPECT_FALSE(state.is_granted(reach, now));
  state.granted = {reach};
  EXPECT_TRUE(state.is_granted(reach, now + 59min));
  EXPECT_FALSE(state.is_granted(reach, now + 61min));
}

}  // namespace
}  // namespace muster::targets::pool
