#pragma once

#include <memory>
#include <span>

#include "core/memory.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace onnxkit {

/// Working memory that only grows, so that a repeated run allocates nothing. Each use declares its
/// own as thread_local. What it hands out is uninitialised, and valid until the next call.
class Scratch {
 public:
  template <class T>
  std::span<T> array_of(int64_t count) {
    const int64_t bytes = checked_multiply(count, sizeof(T));
    if (bytes > capacity_ || memory_ == nullptr) {
      memory_.reset();
      memory_ = allocate(bytes);
      capacity_ = bytes;
    }
#ifdef __SANITIZE_ADDRESS__
    // What an earlier, larger request left over would hide an overrun.
    ASAN_POISON_MEMORY_REGION(memory_.get(), capacity_);
    ASAN_UNPOISON_MEMORY_REGION(memory_.get(), bytes);
#endif
    return {static_cast<T*>(memory_.get()), static_cast<size_t>(count)};
  }

  float* floats(int64_t count) { return array_of<float>(count).data(); }

 private:
  std::shared_ptr<void> memory_;
  int64_t capacity_ = 0;
};

}  // namespace onnxkit
