#include "fuzz/readers.h"

#include <gtest/gtest.h>

#include "base/testing.h"

namespace muster::fuzz {
namespace {

// A sample that the fuzzer saved is called `crash-HASH` or the like. The others are its seeds.
TEST(Readers, UnderstandTheirSeedsAndSurviveWhatOnceBrokeThem) {
  for (const Reader& reader : all_readers()) {
    int seeds = 0;
    for (const auto& sample : fs::directory_iterator(fs::path("samples") / reader.name)) {
      const fs::path& path = sample.path();
      const Result<bool> understood = reader.read(must(read_file(path)));
      ASSERT_TRUE(understood) << path << ": " << error_of(understood);
      if (!path.filename().native().starts_with("seed")) continue;
      EXPECT_TRUE(*understood) << path;
      ++seeds;
    }
    EXPECT_GT(seeds, 0) << reader.name;
  }
}

}  // namespace
}  // namespace muster::fuzz
