#include "protocol/setup_key.h"

#include <gtest/gtest.h>

#include "base/testing.h"

namespace muster::protocol {
namespace {

class SetupKeyTest : public testing::Test {
 protected:
  /// Whether the key differs from the last call's.
  bool changed() {
    const std::string key = setup_key(assignment, work.path());
    return std::exchange(last_, key) != key;
  }

  /// Whether `setup` would run again after an edit to `path`.
  bool heeds(const std::string& setup, const std::string& path, const std::string& start = "") {
    assignment.setup = setup;
    assignment.snapshot = "before";
    work.write(path, start + "1");
    changed();
    assignment.snapshot = "after";
    work.write(path, start + "2");
    return changed();
  }

  ScratchFolder work;
  Assignment assignment;

 private:
  std::string last_;
};

TEST_F(SetupKeyTest, FollowsTheTextAndTheVariablesThatItUses) {
  assignment.setup = "pip install torch==$VERSION";
  assignment.env = {{"VERSION", "2.8"}, {"LR", "0.1"}};
  changed();
  assignment.run_id = "another";
  assignment.env["LR"] = "0.2";
  EXPECT_FALSE(changed());
  assignment.env["VERSION"] = "2.9";
  EXPECT_TRUE(changed());
  assignment.setup += " numpy";
  EXPECT_TRUE(changed());
}

TEST_F(SetupKeyTest, FollowsTheFilesThatItNamesAndNoOthers) {
  EXPECT_TRUE(heeds("pip install -r deps/gpu.txt", "deps/gpu.txt"));
  EXPECT_TRUE(heeds("pip install --requirement='deps/gpu.txt';true", "deps/gpu.txt"));
  EXPECT_TRUE(heeds("true\n./prepare.sh", "prepare.sh"));
  EXPECT_FALSE(heeds("pip install -r deps/gpu.txt", "train.py"));
}

TEST_F(SetupKeyTest, FollowsListsOfDependenciesUnaskedAndToTheirEnd) {
  EXPECT_TRUE(heeds("uv sync", "pyproject.toml"));
  EXPECT_TRUE(heeds("uv sync", "uv.lock", std::string(2'000'000, '#')));
}

TEST_F(SetupKeyTest, FollowsAllTheCodeOnlyIfItInstallsACopy) {
  EXPECT_TRUE(heeds("pip install .", "model.py"));
  EXPECT_TRUE(heeds("pip install '.[gpu]'", "model.py"));
  EXPECT_TRUE(heeds("pip install ./libs/ops", "libs/ops/kernel.cu"));
  EXPECT_FALSE(heeds("pip install -e .", "model.py"));
  EXPECT_FALSE(heeds("pip install --editable ./libs/ops", "libs/ops/kernel.py"));
  EXPECT_FALSE(heeds("ls .", "model.py"));
}

}  // namespace
}  // namespace muster::protocol
