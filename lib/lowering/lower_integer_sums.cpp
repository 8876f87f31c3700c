// A MatMulInteger whose sums no scale follows, so that they stay integers.
#include "core/strided.hpp"
#include "kernels/integer_gemm.hpp"
#include "lowering/lowering.hpp"

namespace onnxkit {
namespace {

enum Input : std::uint8_t { Codes, Weights, CodesZero, WeightsZero };

struct IntegerSums {
  std::shared_ptr<const IntegerPanels> panels;

  static std::string name() { return "Product<u8,s8>+sums"; }

  void evaluate(const Call& call) const {
    multiply({.rows = call.out().size() / panels->columns,
              .a = raw<Code>(call.in(Codes)),
              .a_step = panels->depth,
              .a_quantiser = {.zero = call.has(CodesZero) ? *raw<Code>(call.in(CodesZero)) : 0},
              .b = panels.get(),
              .c = {.data = call.out().data(), .gives_sums = true},
              .c_step = panels->columns},
             call.context.engine.pool());
  }
};

Obstacle obstacle_of(const Node& node) {
  const auto has_size = [&](Input input, int64_t size) {
    const Edge* zero = node.input(input);
    return zero == nullptr || (zero->type.shape && product(*zero->type.shape) == size);
  };
  const auto& weights = node.input(Weights)->constant;
  if (node.input(Codes)->type.dtype != DType::UInt8) return "its activations are signed";
  if (!weights || weights->shape().size() != 2 || weights->size() == 0 ||
      weights->shape()[0] > kMaxIntegerDepth)
    return "its weights are no constant matrix of a usual size";
  const bool is_fixed = node.input(WeightsZero) == nullptr || node.input(WeightsZero)->constant;
  if (!has_size(CodesZero, 1) || !is_fixed ||
      !(has_size(WeightsZero, 1) || has_size(WeightsZero, weights->shape()[1])))
    return "its zero points vary by row, or are computed";
  return std::nullopt;
}

}  // namespace

void lower_integer_sums(Lowering& lowering) {
  lowering.for_each_plain_node([&](Node& node) {
    if (node.op != "MatMulInteger" || !passes(node, obstacle_of(node))) return;
    const Edge* zero = node.input(WeightsZero);
    const auto pack = [weights = *node.input(Weights)->constant,
                       stated = zero != nullptr ? *zero->constant : Weight(scalar_of(0))] {
      const int64_t columns = weights.shape()[1];
      auto zeros = to_vector<std::int32_t>(stated.load());
      zeros.resize(columns, zeros[0]);
      return pack_integers({transposed(weights.load(), {1, 0}), zeros, Floats(columns, 1)});
    };
    set_kernel(node, IntegerSums{lowering.later(pack)});
  });
}

}  // namespace onnxkit
