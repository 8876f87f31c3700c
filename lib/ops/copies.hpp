// The prepared copies that layout operators consist of.
#pragma once

#include "core/strided.hpp"
#include "ops/operator.hpp"

namespace onnxkit {

/// `copy_box`, bound to its tensors, which must outlive it. A box that is in its place stays.
Launch prepare_copy(const Shape& box, const Tensor& from, const Placement& source, Tensor& to,
                    const Placement& target, const Engine& engine);

/// Fills an output, in order, from the elements of the first input that `source` picks.
Launch prepare_pick(const Call& call, const Placement& source, size_t output = 0);

Launch in_turn(std::vector<Launch> launches);

}  // namespace onnxkit
