// The steps of `simplify`, one per file. Each works on the facts that `infer` left.
#pragma once

#include "graph/module.hpp"
#include "passes/pattern.hpp"
#include "passes/simplify.hpp"

namespace onnxkit {

const Rules& no_op_rules();
const Rules& chain_rules();
/// Scales, shifts and padding go into the convolution or product next to them.
const Rules& layer_rules();
/// Formulas for which ONNX has one operator.
const Rules& compound_rules();
/// The same for a norm that has no scale, and gets one of ones. They come after all others.
const Rules& bare_norm_rules();

/// These return the number of changes.
int64_t drop_zero_states(Graph& graph);
int64_t merge_duplicates(Graph& graph);
int64_t fold_shape_arithmetic(Graph& graph);
int64_t take_constant_branches(Graph& graph);

/// Whether the edge is known to have zeros throughout.
bool is_zeros(const Edge* edge);

/// A constant target with which Reshape turns `from` into `to`, for all sizes including 0.
std::optional<Ints> reshape_target(const std::optional<Dims>& from, const Dims& to);

}  // namespace onnxkit
