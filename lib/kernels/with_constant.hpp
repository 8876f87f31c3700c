#pragma once

#include <cstdint>

namespace onnxkit {

/// Calls `run` with the count, which is from 1 to `Most`, as a template argument.
template <int Most, class Run>
void with_constant(std::int64_t count, const Run& run) {
  if constexpr (Most > 1) {
    if (count < Most) return with_constant<Most - 1>(count, run);
  }
  run.template operator()<Most>();
}

}  // namespace onnxkit
