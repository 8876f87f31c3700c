#pragma once

#include <memory>

#include "core/integer.hpp"

namespace onnxkit {

/// A cache line, and the widest vector.
inline constexpr int64_t kAlignment = 64;

/// Aligned, uninitialised memory. Refuses more than the machine has.
std::shared_ptr<void> allocate(int64_t bytes);

/// Lowers that limit.
void set_largest_allocation(int64_t bytes);

}  // namespace onnxkit
