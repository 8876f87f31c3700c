#include <gtest/gtest.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <latch>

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

TEST(ThreadPool, AQuickThreadTakesOverTheEndOfASlowOnesSeries) {
  constexpr int64_t kTasks = 10;
  ThreadPool pool(2);
  std::atomic<int64_t> done = 0;
  std::atomic<bool> first_has_begun = false;
  std::array<bool, kTasks> followed{};
  pool.run_in_series(kTasks, [&](int64_t index, bool follows) {
    if (index == 0) first_has_begun = true;
    while (index == 0 ? done < kTasks - 1 : !first_has_begun) std::this_thread::yield();
    followed.at(index) = follows;
    ++done;
  });
  EXPECT_EQ(done, kTasks);
  EXPECT_EQ(followed,
            std::to_array({false, false, false, false, false, false, true, true, true, true}));
}

TEST(ThreadPool, AWorkerThatHasSleptMayUseEveryCoreAgain) {
  ThreadPool pool(2);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::array<cpu_set_t, 2> allowed{};
  std::latch both(2);
  pool.run(2, [&](int64_t i) {
    both.arrive_and_wait();
    EXPECT_EQ(sched_getaffinity(0, sizeof(cpu_set_t), &allowed.at(i)), 0);
  });
  EXPECT_TRUE(CPU_EQUAL(&allowed.front(), &allowed.back()));
}

TEST(ThreadPool, PassesAnErrorOnAndGoesOnWorking) {
  ThreadPool pool(2);
  EXPECT_THROW(pool.run(8, [](int64_t i) { require(i != 5, "five"); }), Error);
  std::atomic<int64_t> covered = 0;
  pool.split(100'000, 1, [&](int64_t first, int64_t last) { covered += last - first; });
  EXPECT_EQ(covered, 100'000);
}

/// Leaves the process room for the stacks of two more threads.
class ThreadPoolShortOfThreads : public testing::Test {
 protected:
  void SetUp() override {
    constexpr size_t kStack = size_t{256} << 20;
    ASSERT_EQ(getrlimit(RLIMIT_AS, &limit_), 0);
    ASSERT_EQ(pthread_getattr_default_np(&attributes_), 0);
    pthread_attr_t large;
    pthread_attr_init(&large);
    pthread_attr_setstacksize(&large, kStack);
    ASSERT_EQ(pthread_setattr_default_np(&large), 0);
    pthread_attr_destroy(&large);
    size_t pages = 0;
    ASSERT_TRUE(std::ifstream("/proc/self/statm") >> pages);
    const rlimit tight{.rlim_cur = pages * sysconf(_SC_PAGESIZE) + 5 * kStack / 2,
                       .rlim_max = limit_.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_AS, &tight), 0);
  }

  void TearDown() override {
    set_message_handler({});
    setrlimit(RLIMIT_AS, &limit_);
    pthread_setattr_default_np(&attributes_);
    pthread_attr_destroy(&attributes_);
  }

 private:
  rlimit limit_{};
  pthread_attr_t attributes_{};
};

TEST_F(ThreadPoolShortOfThreads, WarnsAndWorksWithThoseItHas) {
  std::string warning;
  set_message_handler([&](Severity, std::string_view message) { warning = message; });
  ThreadPool pool(8);
  EXPECT_EQ(warning, "the system allows only 3 of the 8 threads");
  std::atomic<int64_t> sum = 0;
  pool.run(100, [&](int64_t i) { sum += i; });
  EXPECT_EQ(sum, 4950);
}

TEST_F(ThreadPoolShortOfThreads, PassesOnWhatTheMessageHandlerThrows) {
  set_message_handler([](Severity, std::string_view message) { fail("{}", message); });
  EXPECT_THROW(ThreadPool{8}, Error);
}

}  // namespace

}  // namespace onnxkit::test
