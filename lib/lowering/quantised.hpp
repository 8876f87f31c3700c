// Quantisation as a property of an edge. Every spelling of it is first rewritten to the one that is
// read here: a float edge that a DequantizeLinear makes, or that a QuantizeLinear takes.
#pragma once

#include "kernels/block_matrix.hpp"
#include "kernels/integer_gemm.hpp"
#include "lowering/epilogue.hpp"
#include "lowering/lowering.hpp"

namespace onnxkit {

/// A float32 edge as unsigned bytes, with one scale and zero for all. Those two may be computed.
struct QuantisedActivation {
  Edge* codes;
  Edge* scale;
  /// Null for 0.
  Edge* zero;

  /// What a DequantizeLinear makes the edge from.
  static std::optional<QuantisedActivation> behind(const Edge& edge);
  /// What the edge's only reader, a QuantizeLinear, makes of it.
  static std::optional<QuantisedActivation> ahead_of(const Edge& edge);
  /// The integer side of either kind of node.
  static std::optional<QuantisedActivation> of(const Node& quantiser);

  /// Nothing unless scale and zero are constants, and the scale is positive and finite.
  std::optional<Quantiser> fixed() const;
};

/// The quantiser whose scale is this input of the call, and whose zero is the next.
Quantiser quantiser_of(const Call& call, size_t scale);

/// A constant float32 edge as bytes, with a scale and zero for all or for each output channel.
struct QuantisedWeight {
  Weight codes;
  int64_t channel_axis;
  std::vector<std::int32_t> zeros;
  std::vector<float> scales;

  static std::optional<QuantisedWeight> behind(const Edge& edge, int64_t channel_axis);

  int64_t depth() const { return codes.size() / std::ssize(scales); }
  /// A column for each channel. A filter's depth counts innermost through its input channels.
  QuantisedMatrix matrix() const;
};

/// A constant float32 edge as codes of 4 or 8 bits, whose scale and zero stay the same for at least
/// kScaleBlock steps along the sum.
struct BlockWeight {
  Weight codes, scales;
  std::optional<Weight> zeros;
  int64_t channel_axis;
  /// 0 if there is one scale for each channel, or for all.
  int64_t block;

  static std::optional<BlockWeight> behind(const Edge& edge, int64_t channel_axis);

  /// A column for each channel. A filter's depth counts innermost through its input channels.
  BlockMatrix matrix() const;
};

/// Extends the epilogue by the QuantizeLinear that follows, if a kernel can apply both at once.
std::optional<Quantiser> take_quantiser(Epilogue& epilogue);

/// Whether the integer kernels can take a product's or convolution's first two inputs. If not, its
/// weights are widened for the float kernels.
bool has_integer_operands(const Node& layer, int64_t channel_axis);

void read_quantisation(Lowering& lowering);
void lower_integer_products(Lowering& lowering);
void lower_block_products(Lowering& lowering);
void lower_block_recurrences(Lowering& lowering);
void lower_tables(Lowering& lowering);
void follow_integer_layers(Lowering& lowering);
void lower_integer_images(Lowering& lowering);
void lower_row_quantisers(Lowering& lowering);
void lower_quantisers(Lowering& lowering);
void keep_weights_narrow(Lowering& lowering);

}  // namespace onnxkit
