#include "core/memory.hpp"

#include <gtest/gtest.h>

namespace onnxkit::test {
namespace {

TEST(Memory, ALargeBlockComesBackWithItsPages) {
  constexpr int64_t kBytes = (5 << 20) + 64;
  static_cast<char*>(allocate(kBytes).get())[kBytes - 1] = 7;
  const auto again = allocate(kBytes);
  EXPECT_EQ(static_cast<char*>(again.get())[kBytes - 1], 7);
  EXPECT_NE(allocate(kBytes).get(), again.get());
}

}  // namespace
}  // namespace onnxkit::test
