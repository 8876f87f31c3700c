#include <numeric>

#include "quantise/methods.hpp"
#include "quantise/rounding.hpp"

namespace onnxkit {
namespace {

/// How much each input varies, relative to the mean of all. Its own mean does no harm, since the
/// bias is corrected for that.
Floats importance_of(const Channels& x) {
  // An input that is quiet in the samples may not stay so.
  constexpr double kLeast = 0.05;
  std::vector<double> variances;
  for (size_t k = 0; k < x.sums.size(); ++k) variances.push_back(x.mean_square(k, x.mean(k)));
  const double mean =
      std::reduce(variances.begin(), variances.end()) / static_cast<double>(variances.size());
  Floats importance;
  for (const double variance : variances)
    importance.push_back(static_cast<float>(mean > 0 ? variance / mean + kLeast : 1));
  return importance;
}

/// What rounding the weights takes from the mean of each result.
Floats correction_for(const Tensor& weights, const BlockMatrix& rounded, const Channels& x) {
  const int64_t columns = rounded.columns();
  std::vector<double> sums(columns);
  for (int64_t k = 0; k < rounded.depth(); ++k) {
    const double mean = x.mean(k);
    const float* scales = raw<float>(rounded.scales) + k / rounded.block * columns;
    const Code* zeros = raw<Code>(rounded.zeros.value()) + k / rounded.block * columns;
    for (int64_t n = 0, at = k * columns; n < columns; ++n, ++at) {
      const auto steps = static_cast<float>(raw<Code>(rounded.codes)[at] - zeros[n]);
      sums[n] += mean * (raw<float>(weights)[at] - steps * scales[n]);
    }
  }
  return {sums.begin(), sums.end()};
}

/// Two codes to a byte, as in the file.
Weight packed(const Tensor& codes) {
  return Weight::stored(codes.dtype(), codes.shape(), [bytes = to_stored(codes)] { return bytes; });
}

}  // namespace

void quantise_in_blocks(Layer& product, const Activity* input, ThreadPool& pool) {
  const Tensor weights = product.weight.load();
  const Channels* x = input != nullptr && !product.is_shared ? &input->columns.value() : nullptr;
  const BlockMatrix rounded =
      round_blocks(weights, x != nullptr ? importance_of(*x) : Floats(weights.shape()[0], 1), pool);
  product.method = "int4 in blocks";
  product.rewrite = [codes = packed(rounded.codes), scales = rounded.scales,
                     zeros = packed(rounded.zeros.value()),
                     correction = x != nullptr ? correction_for(weights, rounded, *x)
                                               : Floats()](Node& node) {
    replace_product(node, correction, [&](const Match& m) {
      Edge* wide = m.build(
          "DequantizeLinear",
          {m.constant(codes, "weights"), m.constant(scales, "scales"), m.constant(zeros, "zeros")},
          {{"axis", int64_t{0}}, {"block_size", kScaleBlock}});
      return m.build("MatMul", {node.input(0), wide});
    });
  };
}

}  // namespace onnxkit
