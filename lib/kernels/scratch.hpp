#pragma once

#include <memory>

#include "core/memory.hpp"

namespace onnxkit {

/// Working memory that only grows, so that a repeated run allocates nothing. Each use declares its
/// own as thread_local.
class Scratch {
 public:
  /// Uninitialised, and valid until the next call.
  float* floats(int64_t count) {
    if (count > capacity_ || memory_ == nullptr) {
      memory_.reset();
      memory_ = allocate(checked_multiply(count, sizeof(float)));
      capacity_ = count;
    }
    return static_cast<float*>(memory_.get());
  }

 private:
  std::shared_ptr<void> memory_;
  int64_t capacity_ = 0;
};

}  // namespace onnxkit
