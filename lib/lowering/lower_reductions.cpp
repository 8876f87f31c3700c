// Fast twins of the operators that work on whole rows. Each keeps its node and its shape rule.
#include "kernels/channelwise.hpp"
#include "kernels/rowwise.hpp"
#include "lowering/lowering.hpp"
#include "ops/axes.hpp"
#include "ops/normalisation.hpp"
#include "ops/table.hpp"

namespace onnxkit {
namespace {

/// Calls `work(row, x, y)` for each row of `length` floats.
template <class Work>
Launch by_rows(const Call& call, int64_t length, Work work) {
  return [=, x = raw<float>(call.in(0)), y = raw<float>(call.out()),
          rows = call.in(0).size() / length, &pool = call.context.engine.pool()] {
    pool.split(rows, 2 * length, [&](int64_t first, int64_t last) {
      for (int64_t row = first; row < last; ++row) work(row, x + row * length, y + row * length);
    });
  };
}

// Each of these returns nothing for shapes that it does not cover.

Launch softmax(const Call& call) {
  const AxisSplit split = softmax_groups(call.node, call.in(0).shape());
  if (split.inner != 1) return {};
  if (call.node.op == "LogSoftmax") {
    return by_rows(call, split.size, [length = split.size](int64_t, const float* x, float* y) {
      log_softmax_row(x, y, length);
    });
  }
  return by_rows(call, split.size, [length = split.size](int64_t, const float* x, float* y) {
    scale_row(y, length, 1 / exponentiate_row(x, y, length));
  });
}

Launch layer_norm(const Call& call) {
  const Tensor& input = call.in(0);
  const int64_t axis = normal_axis(call.node.integer("axis", -1), input.rank());
  const int64_t length = split_at(input.shape(), axis, input.rank()).size;
  const auto spans_row = [&](size_t i) {
    return !call.has(i) || (call.in(i).dtype() == DType::Float32 && call.in(i).size() == length &&
                            call.in(i).rank() <= input.rank() - axis);
  };
  if (call.wants(1) || !spans_row(1) || !spans_row(2)) return {};
  const RowNorm norm{floats_or_null(call, 1), floats_or_null(call, 2),
                     call.node.real("epsilon", 1e-5F), call.node.op == "LayerNormalization"};
  return by_rows(call, length,
                 [=](int64_t, const float* x, float* y) { normalise_row(norm, x, y, length); });
}

Launch instance_norm(const Call& call) {
  const AxisSplit split = split_at(call.in(0).shape(), 1);
  return by_rows(
      call, split.inner,
      [split, scales = floats_or_null(call, 1), biases = floats_or_null(call, 2),
       epsilon = call.node.real("epsilon", 1e-5F)](int64_t row, const float* x, float* y) {
        normalise_row({scales + row % split.size, biases + row % split.size, epsilon, true, false},
                      x, y, split.inner);
      });
}

/// Covers the reductions whose axes are neighbours.
Launch mean_or_sum(const Call& call) {
  const Tensor& input = call.in(0);
  const Ints axes = call.node.op == "GlobalAveragePool"
                        ? Ints{}
                        : normal_axes(call.integers(1, "axes"), input.rank());
  const int64_t first = axes.empty() ? 2 : std::ranges::min(axes);
  const int64_t last = axes.empty() ? input.rank() : std::ranges::max(axes) + 1;
  if (input.size() == 0 ||
      (call.node.op != "GlobalAveragePool" && (axes.empty() || last - first != std::ssize(axes))))
    return {};
  const AxisSplit split = split_at(input.shape(), first, last);
  const float divisor = call.node.op == "ReduceSum" ? 1 : static_cast<float>(split.size);
  return
      [=, x = raw<float>(input), y = raw<float>(call.out()), &pool = call.context.engine.pool()] {
        if (split.inner > 1) return add_rows(split, 1 / divisor, x, y, pool);
        pool.split(split.outer, split.size, [&](int64_t from, int64_t to) {
          for (int64_t row = from; row < to; ++row)
            y[row] = sum_row(x + row * split.size, split.size) / divisor;
        });
      };
}

}  // namespace

void lower_rows(Lowering& lowering) {
  static const std::map<std::string_view, Launch (*)(const Call&)> twins = {
      {"Softmax", softmax},
      {"LogSoftmax", softmax},
      {"LayerNormalization", layer_norm},
      {"RMSNormalization", layer_norm},
      {"InstanceNormalization", instance_norm},
      {"ReduceMean", mean_or_sum},
      {"ReduceSum", mean_or_sum},
      {"GlobalAveragePool", mean_or_sum}};
  lowering.for_each_node([](Node& node) {
    const auto twin = twins.find(node.op);
    const Operator* plain = find_operator(node);
    if (twin == twins.end() || plain == nullptr || node.implementation ||
        !is_float32(*node.input(0)))
      return;
    Operator kernel = *plain;
    kernel.prepare = [plain, fast = twin->second](const Call& call) -> Launch {
      if (Launch launch = fast(call)) return launch;
      return [plain, call] { plain->evaluate(call); };
    };
    node.implementation = std::make_shared<const Operator>(std::move(kernel));
  });
}

}  // namespace onnxkit
