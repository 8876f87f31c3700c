#pragma once

namespace onnxkit {

/// The same index or pointer, of which the compiler now knows nothing. In an unrolled loop it would
/// else work out many of them ahead, and run out of registers.
template <class T>
[[gnu::always_inline]] inline T hidden(T value) {
  __asm__("" : "+r"(value));
  return value;
}

}  // namespace onnxkit
