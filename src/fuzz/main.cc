#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "base/process.h"
#include "fuzz/readers.h"

namespace muster::fuzz {
namespace {

const Reader& chosen_reader() {
  const std::string name = value_of(current_environment(), "MUSTER_FUZZ_READER");
  const auto found = std::ranges::find(all_readers(), name, &Reader::name);
  if (found != all_readers().end()) return *found;
  std::cerr << "MUSTER_FUZZ_READER must name a folder of src/fuzz/samples\n";
  std::_Exit(2);
}

}  // namespace
}  // namespace muster::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const muster::fuzz::Reader& reader = muster::fuzz::chosen_reader();
  const auto verdict = reader.read({reinterpret_cast<const char*>(data), size});
  if (verdict) return 0;
  std::cerr << to_string(verdict.error()) << "\n";
  std::abort();
}
