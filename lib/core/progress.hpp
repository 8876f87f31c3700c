#pragma once

#include <string_view>

#include "core/integer.hpp"

namespace onnxkit {

/// Lets the caller stop the work here: see Interruptible.
void poll_for_interruption();

/// Tells the progress handler how far a long job is, and on destruction that it is over.
class Progress {
 public:
  Progress(std::string_view task, int64_t total) : task_(task), total_(total) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void advance(int64_t amount);

 private:
  std::string_view task_;
  int64_t total_;
  int64_t done_ = 0;
};

}  // namespace onnxkit
