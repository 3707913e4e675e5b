#include "spec/env_file.h"

#include <gtest/gtest.h>

#include "base/testing.h"

namespace muster::spec {
namespace {

Result<Environment> parse(const std::string& text) { return parse_env_file({".env", text}); }

TEST(EnvFile, IsReadAsPeopleTypeIt) {
  const Environment expected{{"A", "1"},           {"B", "a b#c"}, {"C", "$A\\n # d"},
                             {"D", "x\ny\n\"\\d"}, {"E", ""},      {"F", "a=b"}};
  EXPECT_EQ(must(parse("# keys\nA=0\n\n  export A = 1  \nB=a b#c # why\nC= '$A\\n # d' # "
                       "why\nD=\"x\ny\\n\\\"\\d\"\nE= # none\nF=a=b")),
            expected);
}

TEST(EnvFile, AnErrorGivesTheLineAndNotTheValue) {
  EXPECT_EQ(error_of(parse("A=1\nB='secret\n")), "line 2 of .env: a quote is never closed");
  EXPECT_EQ(error_of(parse("B='it's'")), "line 1 of .env: something follows the closing quote");
  EXPECT_EQ(parse("\nKEY: secret").error().what, "line 2 of .env: this is not NAME=VALUE");
}

}  // namespace
}  // namespace muster::spec
