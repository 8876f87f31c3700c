#include <gtest/gtest.h>

#include <algorithm>

#include "kernels/thread_pool.hpp"

namespace onnxkit::test {
namespace {

TEST(ThreadPool, RunsEachTaskOnceForConcurrentAndNestedCallers) {
  ThreadPool pool(3);
  std::vector<std::jthread> callers(2);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      for (int round = 0; round < 300; ++round) {
        std::vector<int> visits(size_t{2} * (round % 17));
        pool.run(round % 17,
                 [&](int64_t i) { pool.run(2, [&](int64_t j) { ++visits[2 * i + j]; }); });
        EXPECT_EQ(std::ranges::count(visits, 1), std::ssize(visits));
      }
    });
  }
}

TEST(ThreadPool, PassesAnErrorOnAndGoesOnWorking) {
  ThreadPool pool(2);
  EXPECT_THROW(pool.run(8, [](int64_t i) { require(i != 5, "five"); }), Error);
  std::atomic<int64_t> covered = 0;
  pool.split(100'000, 1, [&](int64_t first, int64_t last) { covered += last - first; });
  EXPECT_EQ(covered, 100'000);
}

}  // namespace

}  // namespace onnxkit::test
