#include "foreign/insertion.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "spec/testing.h"

namespace muster::foreign {
namespace {

using testing::HasSubstr;

Result<std::string> added_to(const std::string& text) {
  const std::vector<std::string> path{"a", "b", "c"};
  return with_value_at({.path = "config", .text = text}, path, spec::Node::scalar({}, "x"));
}

TEST(Insertion, KeepsEveryOtherLineAndFollowsTheirIndentation) {
  EXPECT_EQ(must(added_to("")), "a:\n  b:\n    c: x\n");
  EXPECT_EQ(must(added_to("z: 1 # Why")), "z: 1 # Why\na:\n  b:\n    c: x\n");
  EXPECT_EQ(must(added_to("a:\nz: 1\n")), "a:\n  b:\n    c: x\nz: 1\n");
  EXPECT_EQ(must(added_to("a:\n    b: # Ours\n        # Old\n        d: y\n")),
            "a:\n    b: # Ours\n        c: x\n        # Old\n        d: y\n");
}

TEST(Insertion, NeverReplacesAValueOrBreaksAFile) {
  EXPECT_EQ(must(added_to("a: {b: {c: x}}")), "a: {b: {c: x}}");
  EXPECT_THAT(error_of(added_to("a: {b: {c: y}}")), HasSubstr("other settings"));
  for (const char* text : {"a: {b: {d: y}}", "{z: 1}", "a: text", "a:\n  b:\n  - d\n"})
    EXPECT_THAT(error_of(added_to(text)), HasSubstr("cannot be added to")) << text;
}

}  // namespace
}  // namespace muster::foreign
