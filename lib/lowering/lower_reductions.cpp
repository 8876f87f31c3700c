// Sums, means and extremes over neighbouring axes.
#include "kernels/channelwise.hpp"
#include "kernels/rowwise.hpp"
#include "lowering/lowering.hpp"
#include "ops/axes.hpp"

namespace onnxkit {
namespace {

struct Reduction {
  /// The first and the last axis, which may count from the back.
  int64_t first, last;
  Fold kind;

  std::string name() const {
    return str("Rows<{}>", std::array{"sum", "mean", "max", "min"}[static_cast<int>(kind)]);
  }

  void evaluate(const Call& call) const {
    const Tensor& input = call.in(0);
    if (input.size() == 0) return plain_operator(call.node).evaluate(call);
    const auto from_front = [&](int64_t axis) { return axis < 0 ? axis + input.rank() : axis; };
    const AxisSplit split = split_at(input.shape(), from_front(first), from_front(last) + 1);
    const float divisor = kind == Fold::Mean ? static_cast<float>(split.size) : 1;
    const auto* x = raw<float>(input);
    auto* y = raw<float>(call.out());
    ThreadPool& pool = call.context.engine.pool();
    if (split.inner > 1) return add_rows(split, 1 / divisor, x, y, pool);
    pool.split(split.outer, split.size, [&](int64_t from, int64_t to) {
      fold_rows(kind, x + from * split.size, to - from, split.size, y + from);
    });
  }
};

std::optional<Reduction> reduction_for(const Node& node) {
  static const std::map<std::string_view, Fold> kinds = {{"ReduceSum", Fold::Sum},
                                                         {"ReduceMean", Fold::Mean},
                                                         {"ReduceMax", Fold::Max},
                                                         {"ReduceMin", Fold::Min}};
  if (node.op == "GlobalAveragePool") return Reduction{.first = 2, .last = -1, .kind = Fold::Mean};
  if (node.op == "GlobalMaxPool") return Reduction{.first = 2, .last = -1, .kind = Fold::Max};
  if (!kinds.contains(node.op)) return std::nullopt;
  const Fold kind = kinds.at(node.op);
  auto axes = integers_of(node, 1, "axes");
  const int64_t rank = rank_of(*node.input(0));
  if (!axes || axes->empty() || (axes->size() > 1 && rank < 0)) return std::nullopt;
  if (rank >= 0) axes = normal_axes(*axes, rank);
  const auto [first, last] = std::ranges::minmax(*axes);
  if (last - first + 1 != std::ssize(*axes)) return std::nullopt;
  // Down the columns, the operator's own loop finds extremes as quickly.
  if ((kind == Fold::Max || kind == Fold::Min) && (rank < 0 || last != rank - 1))
    return std::nullopt;
  return Reduction{.first = first, .last = last, .kind = kind};
}

}  // namespace

void lower_reductions(Lowering& lowering) {
  lowering.for_each_plain_node([](Node& node) {
    if (node.input(0) == nullptr || !is_float32(*node.input(0))) return;
    if (const auto reduction = reduction_for(node)) set_kernel(node, *reduction);
  });
}

}  // namespace onnxkit
