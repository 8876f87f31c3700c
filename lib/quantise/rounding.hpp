// Turning weights into codes.
#pragma once

#include "graph/attributes.hpp"
#include "kernels/block_matrix.hpp"
#include "kernels/thread_pool.hpp"

namespace onnxkit {

/// Codes from -127 to 127, with a scale for each position on one axis.
struct ChannelCodes {
  Tensor codes;
  Floats scales;
};

/// No scale is below the one at its place in `least_scales`, if that is not empty.
ChannelCodes round_channels(const Tensor& weight, int64_t axis, const Floats& least_scales = {});

/// Without VNNI, other runtimes add each two neighbouring products in 16 bits, and saturate. These
/// are the least scales for the columns of a [depth, columns] matrix at which they do not, as long
/// as the activations' codes stay within `high_codes`. Those repeat along the depth.
Floats unsaturating_scales(const Tensor& matrix, const Floats& high_codes);

/// What a channel's codes seldom exceed, from their mean and mean square.
float high_code(double mean, double mean_square);

/// Unsigned 4-bit codes in blocks of kScaleBlock rows. Each block's scale and zero are the best of
/// several for the squared error, in which each row counts by its `importance`.
BlockMatrix round_blocks(const Tensor& matrix, const Floats& importance, ThreadPool& pool);

}  // namespace onnxkit
