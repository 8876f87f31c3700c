#include "core/progress.hpp"

#include "core/relay.hpp"

namespace onnxkit {
namespace {

Relay<ProgressHandler>& updates() {
  static Relay<ProgressHandler> relay;
  return relay;
}

void tell(std::string_view task, double fraction) {
  updates().send([name = std::string(task), fraction](const ProgressHandler& handler) {
    handler(name, fraction);
  });
}

}  // namespace

void set_progress_handler(ProgressHandler handler) { updates().set(std::move(handler)); }

Progress::~Progress() { tell(task_, 1); }

void Progress::advance(int64_t amount) {
  done_ += amount;
  if (done_ < total_) tell(task_, static_cast<double>(done_) / static_cast<double>(total_));
}

}  // namespace onnxkit
