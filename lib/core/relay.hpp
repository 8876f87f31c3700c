#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

namespace onnxkit {

/// Makes calls to a user's handler one at a time, and lets that handler use the library.
///
/// A sender waits for its turn and makes its own call, so that it gets what the handler throws. But
/// the handler may be waiting for the sender: that is certain on the handler's own thread, and
/// cannot be known on another. Such a call is left to the thread that is in the handler.
template <class Handler>
class Relay {
 public:
  /// Owns its arguments, since it may outlive its sender.
  using Call = std::function<void(const Handler&)>;

  /// Once this returns, no other thread is in the old handler.
  void set(Handler handler) {
    // Declared before the lock, since the old handler's destructor may use the library too.
    auto other = handler ? std::make_shared<const Handler>(std::move(handler)) : nullptr;
    std::unique_lock lock(mutex_);
    handler_.swap(other);
    if (caller_ == kNobody || caller_ == std::this_thread::get_id()) return;
    returned_.wait(lock, [&, before = calls_made_] { return calls_made_ != before; });
  }

  void send(Call call) {
    std::unique_lock lock(mutex_);
    if (handler_ == nullptr) return;
    if (caller_ == std::this_thread::get_id()) {
      // A handler that always causes a message would otherwise never be done.
      if (!in_echo_) waiting_.push_back({.call = std::move(call), .is_echo = true});
      return;
    }
    while (caller_ != kNobody && Clock::now() < stuck_at_)
      returned_.wait_until(lock, Clock::time_point(stuck_at_));
    waiting_.push_back({.call = std::move(call), .is_echo = false});
    if (caller_ == kNobody) make_calls(lock);
  }

 private:
  using Clock = std::chrono::steady_clock;

  /// Far longer than writing a line takes.
  static constexpr std::chrono::milliseconds kPatience{200};
  static inline const std::thread::id kNobody{};

  struct Waiting {
    Call call;
    /// Whether the handler itself caused it.
    bool is_echo;
  };

  void make_calls(std::unique_lock<std::mutex>& lock) {
    caller_ = std::this_thread::get_id();
    std::exception_ptr failure;
    while (!waiting_.empty()) {
      const Waiting next = std::move(waiting_.front());
      waiting_.pop_front();
      in_echo_ = next.is_echo;
      stuck_at_ = Clock::now() + kPatience;
      std::shared_ptr<const Handler> handler = handler_;
      lock.unlock();
      try {
        if (handler != nullptr) next.call(*handler);
      } catch (...) {
        if (!failure) failure = std::current_exception();
      }
      handler.reset();
      lock.lock();
      ++calls_made_;
      returned_.notify_all();
    }
    caller_ = kNobody;
    if (failure) std::rethrow_exception(failure);
  }

  std::mutex mutex_;
  std::condition_variable returned_;
  std::shared_ptr<const Handler> handler_;
  std::deque<Waiting> waiting_;
  /// The thread that is in the handler.
  std::thread::id caller_;
  /// When others stop waiting for the present call.
  Clock::time_point stuck_at_;
  bool in_echo_ = false;
  std::uint64_t calls_made_ = 0;
};

}  // namespace onnxkit
