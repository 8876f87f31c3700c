// A MatMulInteger or ConvInteger whose sums no scale follows, so that they stay integers.
#include "core/strided.hpp"
#include "kernels/integer_images.hpp"
#include "kernels/transpose.hpp"
#include "lowering/channels_last.hpp"
#include "ops/window.hpp"

namespace onnxkit {
namespace {

enum Input : std::uint8_t { Codes, Weights, CodesZero, WeightsZero };

Quantiser quantiser_of_codes(const Call& call) {
  return {.zero = call.has(CodesZero) ? *raw<Code>(call.in(CodesZero)) : 0};
}

struct IntegerSums {
  std::shared_ptr<const IntegerPanels> panels;

  static std::string name() { return "Product<u8,s8>+sums"; }

  void evaluate(const Call& call) const {
    multiply({.rows = call.out().size() / panels->columns,
              .a = raw<Code>(call.in(Codes)),
              .a_step = panels->depth,
              .a_quantiser = quantiser_of_codes(call),
              .b = panels.get(),
              .c = {.data = call.out().data(), .gives_sums = true},
              .c_step = panels->columns},
             call.context.engine.pool());
  }
};

/// The node keeps its layout, since no layer with the channels last can follow bare sums.
struct ConvolvedSums {
  std::shared_ptr<const std::vector<IntegerPanels>> groups;

  static std::string name() { return "Convolution<u8,s8>+sums"; }

  void evaluate(const Call& call) const {
    const Tensor& x = call.in(Codes);
    Tensor& y = call.out();
    ThreadPool& pool = call.context.engine.pool();
    const auto reorder = [&](const Tensor& from, const Ints& order, Tensor& to) {
      BoxCopy(to.shape(), {permuted(dense_strides(from.shape()), order)},
              {dense_strides(to.shape())})
          .run(from, to, pool);
    };
    const Ints order = to_channels_last(x.rank());
    Tensor codes = uninitialized(x.dtype(), permuted(x.shape(), order));
    Tensor sums = uninitialized(y.dtype(), permuted(y.shape(), order));
    Window window =
        window_of(call.node, spatial_sizes(codes), std::span(call.in(Weights).shape()).subspan(2));
    window.axes.insert(window.axes.begin(), 3 - window.axes.size(), {});
    reorder(x, order, codes);
    convolve({.batch = x.shape()[0],
              .channels = x.shape()[1],
              .planes = window.axes[0],
              .rows = window.axes[1],
              .columns = window.axes[2],
              .x = raw<Code>(codes),
              .quantiser = quantiser_of_codes(call)},
             *groups, {.data = sums.data(), .gives_sums = true}, pool);
    reorder(sums, to_channels_first(y.rank()), y);
  }
};

bool convolves(const Node& node) { return node.op == "ConvInteger"; }

Obstacle obstacle_of(const Node& node) {
  const auto has_size = [&](Input input, int64_t size) {
    const Edge* zero = node.input(input);
    return zero == nullptr || (zero->type.shape && product(*zero->type.shape) == size);
  };
  const auto& weights = node.input(Weights)->constant;
  if (node.input(Codes)->type.dtype != DType::UInt8) return "its activations are signed";
  const int64_t rank = weights && weights->size() > 0 ? std::ssize(weights->shape()) : 0;
  if (convolves(node) ? rank < 3 || rank > 5 : rank != 2)
    return "its weights are no constant of a usual shape";
  const int64_t columns = weights->shape()[convolves(node) ? 0 : 1];
  const int64_t groups = node.integer("group", 1);
  if (weights->size() / columns > kMaxIntegerDepth) return "its sums might not fit 32 bits";
  if (groups < 1 || columns % groups != 0) return "its groups do not divide its filters";
  const bool is_fixed = node.input(WeightsZero) == nullptr || node.input(WeightsZero)->constant;
  if (!has_size(CodesZero, 1) || !is_fixed ||
      !(has_size(WeightsZero, 1) || has_size(WeightsZero, columns)))
    return "its zero points vary by row, or are computed";
  return std::nullopt;
}

}  // namespace

void lower_integer_sums(Lowering& lowering) {
  lowering.for_each_plain_node([&](Node& node) {
    if ((node.op != "MatMulInteger" && !convolves(node)) || !passes(node, obstacle_of(node)))
      return;
    const Weight& weights = *node.input(Weights)->constant;
    const Edge* zero = node.input(WeightsZero);
    const auto matrix = [weights, stated = zero != nullptr ? *zero->constant : Weight(scalar_of(0)),
                         order = convolves(node) ? to_channels_last(std::ssize(weights.shape()))
                                                 : Ints{1, 0}] {
      const Tensor codes = transposed(weights.load(), order);
      const int64_t columns = codes.shape()[0];
      auto zeros = to_vector<std::int32_t>(stated.load());
      zeros.resize(columns, zeros[0]);
      return QuantisedMatrix{codes.reshaped({columns, codes.size() / columns}), zeros,
                             Floats(columns, 1)};
    };
    if (!convolves(node))
      return set_kernel(node, IntegerSums{lowering.later([=] { return pack_integers(matrix()); })});
    const int64_t groups = node.integer("group", 1);
    const int64_t taps = element_count(std::span(weights.shape()).subspan(2));
    set_kernel(node,
               ConvolvedSums{lowering.later([=] { return pack_groups(matrix(), groups, taps); })});
  });
}

}  // namespace onnxkit
