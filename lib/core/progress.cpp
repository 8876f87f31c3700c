#include "core/progress.hpp"

#include "core/relay.hpp"

namespace onnxkit {
namespace {

Relay<ProgressHandler>& updates() {
  static Relay<ProgressHandler> relay;
  return relay;
}

thread_local const std::function<void()>* current_poll = nullptr;

void tell(std::string_view task, double fraction) {
  updates().send([name = std::string(task), fraction](const ProgressHandler& handler) {
    handler(name, fraction);
  });
}

}  // namespace

void set_progress_handler(ProgressHandler handler) { updates().set(std::move(handler)); }

Interruptible::Interruptible(std::function<void()> poll)
    : poll_(std::move(poll)), outer_(std::exchange(current_poll, &poll_)) {}

Interruptible::~Interruptible() { current_poll = outer_; }

void poll_for_interruption() {
  if (current_poll != nullptr) (*current_poll)();
}

Progress::~Progress() { tell(task_, 1); }

void Progress::advance(int64_t amount) {
  poll_for_interruption();
  done_ += amount;
  if (done_ < total_) tell(task_, static_cast<double>(done_) / static_cast<double>(total_));
}

}  // namespace onnxkit
