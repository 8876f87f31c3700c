// The integer arithmetic from which a decoder makes its positions and masks. Their sizes change
// with each token, and a plain operator would run its shape rule each time.
#include <numeric>

#include "kernels/thread_pool.hpp"
#include "lowering/lowering.hpp"
#include "ops/axes.hpp"

namespace onnxkit {
namespace {

/// Integers wrap around.
using Word = std::uint64_t;

struct Count {
  static std::string name() { return "Count"; }

  static void evaluate(const Call& call) {
    const Word start = *raw<Word>(call.in(0));
    const Word step = *raw<Word>(call.in(2));
    call.context.engine.pool().split(call.out().size(), 1, [&](int64_t first, int64_t last) {
      auto* y = raw<Word>(call.out());
      Word next = start + first * step;
      for (int64_t i = first; i < last; ++i, next += step) y[i] = next;
    });
  }
};

struct SumOfRows {
  static std::string name() { return "Rows<integer sum>"; }

  static void evaluate(const Call& call) {
    const int64_t length = call.in(0).shape().back();
    const auto* x = raw<Word>(call.in(0));
    for (int64_t row = 0; row < call.out().size(); ++row, x += length)
      raw<Word>(call.out())[row] = std::accumulate(x, x + length, Word{0});
  }
};

bool sums_rows(const Node& node) {
  const int64_t rank = rank_of(*node.input(0));
  const auto axes = integers_of(node, 1, "axes");
  return rank > 0 && axes && axes->size() == 1 && normal_axis(axes->front(), rank) == rank - 1;
}

}  // namespace

void lower_positions(Lowering& lowering) {
  lowering.for_each_plain_node([](Node& node) {
    if (node.output().type.dtype != DType::Int64) return;
    if (node.op == "Range") set_kernel(node, Count{});
    if (node.op == "ReduceSum" && sums_rows(node)) set_kernel(node, SumOfRows{});
  });
}

}  // namespace onnxkit
