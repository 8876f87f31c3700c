// A tensor of codes has one range, of which a quiet channel uses little. Between convolutions, the
// filters in front can make such a channel louder and those behind undo that.
#pragma once

#include "quantise/activity.hpp"

namespace onnxkit {

/// The model's outputs stay the same, apart from rounding.
void even_out_channels(Module& module, std::span<const Sample> samples, ThreadPool& pool);

}  // namespace onnxkit
