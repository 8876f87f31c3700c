// Attention that reads its keys and values where they lie, and only those that its masks let
// through. A cache is long and its queries are few, so packing it would cost more than using it.
#pragma once

#include "kernels/attention.hpp"

namespace onnxkit {

/// Whether this kernel beats `attend`, even if there is no cache.
bool is_quicker_in_place(const Attention& attention);

/// Computes in float32. The result does not depend on the number of threads.
void attend_in_place(const Attention& attention, ThreadPool& pool);

/// Its two forms. The first needs dense rows of keys and values; the second takes the rows of a job
/// in bands, of a size that depends on the instruction set.
void attend_few_rows(const Attention& attention, ThreadPool& pool);
void attend_many_rows(const Attention& attention, ThreadPool& pool);
int64_t attention_band_size();

}  // namespace onnxkit
