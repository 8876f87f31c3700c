#include "core/in_order.hpp"

#include <gtest/gtest.h>

#include <atomic>

namespace onnxkit::test {
namespace {

TEST(InOrder, ResultsComeInOrderAndWorkersStayClose) {
  constexpr int kWorkers = 3;
  std::atomic<std::size_t> made = 0;
  std::size_t used = 0;
  in_order(
      500, kWorkers, [&](std::size_t index) { return ++made, index * index; },
      [&](std::size_t index, std::future<std::size_t>& square) {
        EXPECT_EQ(index, used++);
        EXPECT_EQ(square.get(), index * index);
        EXPECT_LE(made, used + std::size_t{2} * kWorkers);
        return index < 399;
      });
  EXPECT_EQ(used, 400);
}

TEST(InOrder, AWorkersExceptionReachesTheCaller) {
  const auto make = [](std::size_t index) { return std::vector<int>(7).at(index); };
  const auto use = [](std::size_t, std::future<int>& item) { return item.get() == 0; };
  EXPECT_THROW(in_order(100, 2, make, use), std::out_of_range);
}

}  // namespace
}  // namespace onnxkit::test
