#include "clouds/aws/bucket.h"

#include <gtest/gtest.h>

#include "base/testing.h"
#include "net/testing.h"

namespace muster::clouds::aws {
namespace {

TEST(S3Bucket, RemovesKeysThatXmlMustEscape) {
  const ScratchFolder home;
  const auto world = std::make_shared<net::ScriptedWorld>();
  const Environment env{
      {"HOME", home.path()}, {"AWS_ACCESS_KEY_ID", "id"}, {"AWS_SECRET_ACCESS_KEY", "secret"}};
  const Bucket bucket{{std::make_shared<Session>(world, env), "eu-west-1"}, "runs"};
  world->answer(
      200,
      "<ListBucketResult><Contents><Key>w/q&amp;a &lt;1&gt;</Key></Contents></ListBucketResult>");
  world->answer(200, "<DeleteResult/>");
  world->answer(200, "<ListBucketResult/>");
  must(bucket.remove_all("w/"));
  EXPECT_EQ(must(net::parse_xml(world->requests.at(1).body))["Object"]["Key"].text, "w/q&a <1>");
}

}  // namespace
}  // namespace muster::clouds::aws
