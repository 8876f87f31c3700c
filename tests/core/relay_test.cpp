// Handlers that use the library.
#include <gmock/gmock.h>

#include <atomic>
#include <future>
#include <thread>

#include "core/progress.hpp"

namespace onnxkit::test {
namespace {

using testing::ElementsAre;

class Handler : public testing::Test {
 protected:
  /// Records each message, and then calls `react` with it.
  void on_message(const std::function<void(std::string_view)>& react) {
    set_message_handler([this, react](Severity, std::string_view message) {
      EXPECT_EQ(++inside_, 1) << "two messages at once";
      const std::shared_ptr<void> leaves(nullptr, [&](void*) { --inside_; });
      heard.emplace_back(message);
      react(message);
    });
  }

  void TearDown() override {
    set_message_handler({});
    set_progress_handler({});
  }

  std::vector<std::string> heard;

 private:
  std::atomic<int> inside_ = 0;
};

TEST_F(Handler, GetsItsOwnMessagesAfterItReturns) {
  on_message([](std::string_view message) {
    if (message != "outer") return;
    note("first");
    note("second");
  });
  note("outer");
  EXPECT_THAT(heard, ElementsAre("outer", "first", "second"));
}

TEST_F(Handler, ThatAlwaysCausesAMessageComesToAnEnd) {
  on_message([](std::string_view message) { note("re: {}", message); });
  note("a");
  note("b");
  EXPECT_THAT(heard, ElementsAre("a", "re: a", "b", "re: b"));
}

TEST_F(Handler, MayWaitForAThreadThatReports) {
  on_message([](std::string_view message) {
    if (message != "outer") return;
    std::thread([] {
      note("first");
      note("second");
    }).join();
  });
  note("outer");
  EXPECT_THAT(heard, ElementsAre("outer", "first", "second"));
}

TEST_F(Handler, MayReplaceItself) {
  on_message([this, kept = std::string(100, 'k')](std::string_view) {
    on_message([this](std::string_view) { heard.emplace_back("by the new one"); });
    heard.push_back(kept.substr(99));
  });
  note("a");
  note("b");
  EXPECT_THAT(heard, ElementsAre("a", "k", "b", "by the new one"));
}

TEST_F(Handler, MayRemoveItselfWhileAMessageWaits) {
  on_message([](std::string_view) {
    note("too late");
    set_message_handler({});
  });
  note("a");
  EXPECT_THAT(heard, ElementsAre("a"));
}

TEST_F(Handler, IsOverOnceAnotherThreadHasReplacedIt) {
  std::promise<void> entered;
  std::atomic<bool> returned = false;
  on_message([&](std::string_view) {
    entered.set_value();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    returned = true;
  });
  const std::jthread sender([] { note("a"); });
  entered.get_future().wait();
  set_message_handler({});
  EXPECT_TRUE(returned);
}

TEST_F(Handler, ThrowsToTheSenderAndStaysInPlace) {
  on_message([](std::string_view message) {
    if (message == "bad") throw Error("refused");
  });
  EXPECT_THROW(warn("bad"), Error);
  warn("good");
  EXPECT_THAT(heard, ElementsAre("bad", "good"));
}

TEST_F(Handler, GetsEachThreadsMessagesInOrderAndOneAtATime) {
  constexpr int kThreads = 4;
  constexpr int kEach = 200;
  on_message([](std::string_view) {});
  std::vector<std::jthread> senders;
  senders.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    senders.emplace_back([thread] {
      for (int i = 0; i < kEach; ++i) note("{}{}", thread, i);
    });
  }
  senders.clear();
  std::vector<int> next(kThreads);
  for (const std::string& message : heard)
    EXPECT_EQ(std::stoi(message.substr(1)), next.at(message[0] - '0')++);
  EXPECT_THAT(next, testing::Each(kEach));
}

TEST_F(Handler, OfProgressMayStartATaskSendAMessageAndRemoveItself) {
  on_message([](std::string_view) {});
  set_progress_handler([](std::string_view task, double fraction) {
    note("{} {}", task, fraction);
    if (task == "inner") set_progress_handler({});
    const Progress inner("inner", 1);
  });
  Progress("outer", 4).advance(1);
  EXPECT_THAT(heard, ElementsAre("outer 0.25", "inner 1"));
}

}  // namespace
}  // namespace onnxkit::test
