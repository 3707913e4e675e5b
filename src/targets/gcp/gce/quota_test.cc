#include "targets/gcp/gce/quota.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/testing.h"
#include "clouds/gcp/variables.h"
#include "net/testing.h"

namespace muster::targets::gcp::gce {
namespace {

TEST(GceQuota, NetworksThatAreKeptNeedNoMoreOfIt) {
  const ScratchFolder home;
  const auto world = std::make_shared<net::ScriptedWorld>();
  const Environment env{{"HOME", home.path()}, {clouds::gcp::token_variable, "token"}};
  const Project project{std::make_shared<clouds::gcp::Session>(world, env), "p"};
  const auto check = [&](const std::string& kept) {
    world->answer(200, R"({"quotas": [{"metric": "NETWORKS", "limit": 15, "usage": 9}]})");
    world->answer(200, R"({"quotas": []})");
    const Site site{.region = "us-central1", .fabric = {.networks = 8, .kept = kept}};
    return check_quota(project, site, {.instance_type = "a3-megagpu-8g"}, 2, true);
  };
  EXPECT_THAT(error_of(check("")), testing::HasSubstr("needs 8 of the project's quota NETWORKS"));
  must(check("mega"));
}

}  // namespace
}  // namespace muster::targets::gcp::gce
