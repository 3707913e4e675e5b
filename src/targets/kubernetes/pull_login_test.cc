#include "targets/kubernetes/pull_login.h"

#include <gtest/gtest.h>

namespace muster::targets::kubernetes {
namespace {

TEST(PullLogin, IsUnderTheNameThatAKubeletLooksFor) {
  EXPECT_EQ(pull_login("team/server:1", "me", "pw"),
            R"({"auths":{"https://index.docker.io/v1/":{"auth":"bWU6cHc="}}})");
  EXPECT_EQ(pull_login("ghcr.io/team/server:1", "me", "pw"),
            R"({"auths":{"ghcr.io":{"auth":"bWU6cHc="}}})");
  EXPECT_EQ(pull_login("localhost/server", "me", "pw"),
            R"({"auths":{"localhost":{"auth":"bWU6cHc="}}})");
}

}  // namespace
}  // namespace muster::targets::kubernetes
