// libFuzzer's entry point. $FUZZ_TARGET picks the target.
#include <cstdint>
#include <cstdlib>

#include "core/memory.hpp"
#include "fuzz/targets.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::string target = std::getenv("FUZZ_TARGET");
  // Large tensors only make a fuzzer slow.
  onnxkit::set_largest_allocation(8 << 20);
  onnxkit::test::try_input(target, {reinterpret_cast<const char*>(data), size});
  return 0;
}
