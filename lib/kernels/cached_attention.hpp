// Attention that reads its keys and values where they lie, and only those that its masks let
// through. A cache is long and its queries are few, so packing it would cost more than using it.
#pragma once

#include "kernels/attention.hpp"

namespace onnxkit {

/// Whether this kernel beats `attend`, even if there is no cache.
bool is_quicker_in_place(const Attention& attention);

/// Computes in float32. The result does not depend on the number of threads.
void attend_in_place(const Attention& attention, ThreadPool& pool);

}  // namespace onnxkit
