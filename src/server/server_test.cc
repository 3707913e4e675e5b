#include <gmock/gmock.h>

#include "base/testing.h"
#include "server/http.h"
#include "server/team.h"
#include "server/throttle.h"

namespace muster::server {
namespace {

using namespace std::chrono_literals;

TEST(Throttle, AllowsABurstAndThenTheRate) {
  Throttle throttle(60);
  for (int i = 0; i < 60; ++i) ASSERT_TRUE(throttle.admits("ada", 1h));
  EXPECT_FALSE(throttle.admits("ada", 1h));
  EXPECT_TRUE(throttle.admits("bo", 1h));
  EXPECT_TRUE(throttle.admits("ada", 1h + 1s));
  EXPECT_FALSE(throttle.admits("ada", 1h + 1s));
}

TEST(PercentDecoding, LeavesWhatIsNoEscape) {
  EXPECT_EQ(percent_decoded("a%20b%2F"), "a b/");
  EXPECT_EQ(percent_decoded("100% %zz %4"), "100% %zz %4");
}

class TeamTest : public testing::Test {
 protected:
  ScratchFolder folder;
  std::unique_ptr<Team> team = *Team::open({.state = folder.path()});
};

TEST_F(TeamTest, TokensOutlastAChangeButNotTheirUser) {
  ASSERT_TRUE(team->put({.name = "ada"}));
  const std::string token = *team->issue_token("ada");
  ASSERT_TRUE(team->put({.name = "ada", .role = Role::admin, .monthly_budget = 12.5}));
  EXPECT_EQ(team->holder_of(token)->value().monthly_budget, 12.5);
  EXPECT_FALSE(*team->holder_of(token + "x"));

  ASSERT_TRUE(team->remove("ada"));
  ASSERT_TRUE(team->put({.name = "ada"}));
  EXPECT_FALSE(*team->holder_of(token));
}

TEST_F(TeamTest, ALetterIsOwedUntilItIsDoneWithAndNeverAgain) {
  const Letter letter{.hook = "h", .key = "end/r1", .body = "{}"};
  ASSERT_TRUE(team->post(letter));
  ASSERT_TRUE(team->put_off(letter, Instant(10s)));
  EXPECT_TRUE(team->letters_due(Instant(9s))->empty());
  EXPECT_EQ(team->letters_due(Instant(10s))->at(0).tries, 1);

  ASSERT_TRUE(team->put_off(letter, std::nullopt));
  ASSERT_TRUE(team->post(letter));
  EXPECT_TRUE(team->letters_due(Instant(1h))->empty());
}

}  // namespace
}  // namespace muster::server
