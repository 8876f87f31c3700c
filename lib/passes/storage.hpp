// Choosing how each weight is stored. Neither changes a type that the model computes in.
#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// For a .okm file: gives the weights of products and convolutions the packing that their kernels
/// read. With a compact encoding, other large weights are packed too. Without any, a packed weight
/// stays as it is.
void pack_weights(Module& module, std::optional<Encoding> encoding);

/// Whether it has large float16 or bfloat16 weights, which `pack_weights` leaves as they are.
bool has_half_matrices(const Module& module);

/// For an ONNX file: stores large weights narrow, each behind a Cast or a DequantizeLinear. Those
/// of 16 bits are changed only to integers.
void narrow_weights(Module& module, Encoding encoding);

}  // namespace onnxkit
