#pragma once

#include <cstdint>

#include "core/error.hpp"

namespace onnxkit::tokenizing {

/// Keeps time and memory linear in the length of a text. A tokenizer file is a small program: its
/// patterns can backtrack without end, and each of its replacements can double the text.
class Budget {
 public:
  explicit Budget(std::size_t text_bytes = 0) { allow_for(text_bytes); }

  void allow_for(std::size_t text_bytes) { steps_ += kStepsPerByte * text_bytes; }

  void spend(std::size_t steps) {
    if (!try_spend(steps)) refuse();
  }

  bool try_spend(std::size_t steps) {
    if (steps > steps_) return false;
    steps_ -= steps;
    return true;
  }

  void spend_on_new_text(std::size_t bytes) { spend(kStepsPerNewByte * bytes); }

  /// For one step of a sequence, given the text's size before and after it.
  void spend_on_pass(std::size_t before, std::size_t after) {
    spend(before);
    if (after > before) spend_on_new_text(after - before);
  }

  [[noreturn]] static void refuse() {
    fail("the tokenizer's patterns or replacements take too much work on this text");
  }

 private:
  // Published tokenizers take tens of steps for a byte, and NFKC makes at most 11 bytes of one.
  static constexpr std::uint64_t kStepsPerByte = 2048;
  static constexpr std::uint64_t kStepsPerNewByte = 16;

  // Enough that a quadratic pattern gets through a run of a few thousand characters.
  std::uint64_t steps_ = 1 << 24;
};

}  // namespace onnxkit::tokenizing
