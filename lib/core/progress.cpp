#include "core/progress.hpp"

#include <mutex>

namespace onnxkit {
namespace {

std::mutex handler_mutex;
ProgressHandler progress_handler;

void tell(std::string_view task, double fraction) {
  const std::scoped_lock lock(handler_mutex);
  if (progress_handler) progress_handler(task, fraction);
}

}  // namespace

void set_progress_handler(ProgressHandler handler) {
  const std::scoped_lock lock(handler_mutex);
  progress_handler = std::move(handler);
}

Progress::~Progress() { tell(task_, 1); }

void Progress::advance(int64_t amount) {
  done_ += amount;
  if (done_ < total_) tell(task_, static_cast<double>(done_) / static_cast<double>(total_));
}

}  // namespace onnxkit
