// Softmax and the norms, where they work on whole rows.
#include "kernels/rowwise.hpp"
#include "lowering/lowering.hpp"
#include "ops/axes.hpp"
#include "ops/normalisation.hpp"
#include "passes/rewrites.hpp"

namespace onnxkit {
namespace {

/// Calls `work(first, rows, x, y)` for runs of rows of `length` floats.
template <class Work>
void split_rows(const Call& call, int64_t length, const Work& work) {
  const auto* x = raw<float>(call.in(0));
  auto* y = raw<float>(call.out());
  const auto rows = [&](int64_t first, int64_t last) {
    work(first, last - first, x + first * length, y + first * length);
  };
  call.context.engine.pool().split(call.in(0).size() / length, 2 * length, rows);
}

/// Calls `work(row, x, y)` for each.
template <class Work>
void for_each_row(const Call& call, int64_t length, const Work& work) {
  split_rows(call, length, [&](int64_t first, int64_t rows, const float* x, float* y) {
    for (int64_t i = 0; i < rows; ++i) work(first + i, x + i * length, y + i * length);
  });
}

struct Softmax {
  static constexpr int kTraits = InPlace;
  bool takes_logarithm;

  std::string name() const { return takes_logarithm ? "Rows<log softmax>" : "Rows<softmax>"; }

  void evaluate(const Call& call) const {
    const int64_t length = softmax_groups(call.node, call.in(0).shape()).size;
    for_each_row(call, length, [&](int64_t, const float* x, float* y) {
      if (takes_logarithm) return log_softmax_row(x, y, length);
      scale_row(y, length, 1 / exponentiate_row(x, y, length));
    });
  }
};

struct LayerNorm {
  static constexpr int kTraits = InPlace;
  float epsilon;
  bool centres;

  std::string name() const { return centres ? "Rows<layer norm>" : "Rows<rms norm>"; }

  void evaluate(const Call& call) const {
    const int64_t length = call.in(1).size();
    const RowNorm norm{.scale = raw<float>(call.in(1)),
                       .bias = floats_or_null(call, 2),
                       .epsilon = epsilon,
                       .centres = centres};
    split_rows(call, length, [&](int64_t, int64_t rows, const float* x, float* y) {
      normalise_rows(norm, x, y, rows, length);
    });
  }
};

struct InstanceNorm {
  static constexpr int kTraits = InPlace;
  float epsilon;

  static std::string name() { return "Rows<instance norm>"; }

  void evaluate(const Call& call) const {
    const AxisSplit split = split_at(call.in(0).shape(), 1);
    for_each_row(call, split.inner, [&](int64_t row, const float* x, float* y) {
      normalise_rows({.scale = raw<float>(call.in(1)) + row % split.size,
                      .bias = raw<float>(call.in(2)) + row % split.size,
                      .epsilon = epsilon,
                      .per_element = false},
                     x, y, 1, split.inner);
    });
  }
};

Obstacle softmax_obstacle(const Node& node) {
  const int64_t axis = node.integer("axis", -1);
  if (node.opset < 13 || axis == -1 || axis == rank_of(*node.input(0)) - 1) return std::nullopt;
  return "its axis is not known to be the last";
}

/// Whether the parameter has a value for each element of a row, in every run that the rule allows.
bool spans_row(const Edge& parameter, const Edge& x, int64_t axis) {
  const int64_t axes = axis < 0 ? -axis : rank_of(x) - axis;
  if (!is_float32(parameter) || rank_of(parameter) < 0 || rank_of(parameter) > axes) return false;
  for (int64_t from_end = 0; from_end < axes; ++from_end) {
    const Dim size = from_end < rank_of(parameter) ? parameter.type.shape->rbegin()[from_end] : 1;
    // Only a size of 1 could broadcast.
    if (!differ(size, 1) && (from_end >= rank_of(x) || size != x.type.shape->rbegin()[from_end]))
      return false;
  }
  return true;
}

Obstacle layer_norm_obstacle(const Node& node) {
  if (node.outputs().size() > 1) return "it gives its statistics too";
  for (const Edge* parameter : {node.input(1), node.input(2)}) {
    if (parameter != nullptr && !spans_row(*parameter, *node.input(0), node.integer("axis", -1)))
      return "its scale or bias is not one float32 for each element of a row";
  }
  return std::nullopt;
}

}  // namespace

void lower_normalisations(Lowering& lowering) {
  apply_rules(lowering.top, bare_norm_rules(), newest_opset(""));
  lowering.for_each_plain_node([](Node& node) {
    if (node.input(0) == nullptr || !is_float32(*node.input(0))) return;
    const auto epsilon = [&] { return node.real("epsilon", 1e-5F); };
    if (node.op == "Softmax" || node.op == "LogSoftmax") {
      if (passes(node, softmax_obstacle(node)))
        set_kernel(node, Softmax{.takes_logarithm = node.op == "LogSoftmax"});
    } else if (node.op == "LayerNormalization" || node.op == "RMSNormalization") {
      if (passes(node, layer_norm_obstacle(node)))
        set_kernel(node, LayerNorm{.epsilon = epsilon(), .centres = node.op != "RMSNormalization"});
    } else if (node.op == "InstanceNormalization") {
      set_kernel(node, InstanceNorm{.epsilon = epsilon()});
    }
  });
}

}  // namespace onnxkit
