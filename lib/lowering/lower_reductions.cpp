// Sums and means over neighbouring axes.
#include "kernels/channelwise.hpp"
#include "kernels/rowwise.hpp"
#include "lowering/lowering.hpp"
#include "ops/axes.hpp"

namespace onnxkit {
namespace {

struct Sum {
  /// The first and the last axis, which may count from the back.
  int64_t first, last;
  bool averages;

  std::string name() const { return averages ? "Rows<mean>" : "Rows<sum>"; }

  void evaluate(const Call& call) const {
    const Tensor& input = call.in(0);
    if (input.size() == 0) return plain_operator(call.node).evaluate(call);
    const auto from_front = [&](int64_t axis) { return axis < 0 ? axis + input.rank() : axis; };
    const AxisSplit split = split_at(input.shape(), from_front(first), from_front(last) + 1);
    const float divisor = averages ? static_cast<float>(split.size) : 1;
    const auto* x = raw<float>(input);
    auto* y = raw<float>(call.out());
    ThreadPool& pool = call.context.engine.pool();
    if (split.inner > 1) return add_rows(split, 1 / divisor, x, y, pool);
    pool.split(split.outer, split.size, [&](int64_t from, int64_t to) {
      for (int64_t row = from; row < to; ++row)
        y[row] = sum_row(x + row * split.size, split.size) / divisor;
    });
  }
};

std::optional<Sum> sum_for(const Node& node) {
  if (node.op == "GlobalAveragePool") return Sum{.first = 2, .last = -1, .averages = true};
  if (node.op != "ReduceMean" && node.op != "ReduceSum") return std::nullopt;
  auto axes = integers_of(node, 1, "axes");
  const int64_t rank = rank_of(*node.input(0));
  if (!axes || axes->empty() || (axes->size() > 1 && rank < 0)) return std::nullopt;
  if (rank >= 0) axes = normal_axes(*axes, rank);
  const auto [first, last] = std::ranges::minmax(*axes);
  if (last - first + 1 != std::ssize(*axes)) return std::nullopt;
  return Sum{.first = first, .last = last, .averages = node.op == "ReduceMean"};
}

}  // namespace

void lower_reductions(Lowering& lowering) {
  lowering.for_each_plain_node([](Node& node) {
    if (node.input(0) == nullptr || !is_float32(*node.input(0))) return;
    if (const auto sum = sum_for(node)) set_kernel(node, *sum);
  });
}

}  // namespace onnxkit
