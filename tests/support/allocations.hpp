#pragma once

#include <cstdint>

namespace onnxkit::test {

/// How often this thread has called operator new.
std::int64_t allocations();

}  // namespace onnxkit::test
