// The copies that layout operators and casts consist of.
#pragma once

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "ops/operator.hpp"

namespace onnxkit {

/// `copy_box`, bound to its tensors, which must outlive it. A box that is in its place stays.
Launch prepare_copy(const Shape& box, const Tensor& from, const Placement& source, Tensor& to,
                    const Placement& target, const Engine& engine);

/// Fills an output, in order, from the elements of the first input that `source` picks.
Launch prepare_pick(const Call& call, const Placement& source, size_t output = 0);

/// A flat view of `count` elements. It keeps nothing alive.
Tensor part_of(const Tensor& whole, int64_t first, int64_t count);

/// `cast_into` on all threads.
void cast_in_parts(const Tensor& from, Tensor& to, const Engine& engine, Narrowing narrowing = {});

Launch in_turn(std::vector<Launch> launches);

}  // namespace onnxkit
