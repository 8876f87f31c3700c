#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/function_ref.hpp"
#include "core/weight.hpp"

namespace onnxkit {

/// Copies a serialised ModelProto without the bytes of its large tensors, which protobuf would
/// parse slowly and keep a second copy of. Each becomes external data with an offset and a length
/// but no location, meaning `model` itself.
std::string without_weights(std::string_view model);

/// The reverse: writes a message in which each external tensor has its position in `weights` as its
/// only value, with their bytes put in. Only one of them is in memory at a time.
void write_with_weights(std::string_view model, std::span<const Weight> weights,
                        FunctionRef<void(std::string_view)> write);

}  // namespace onnxkit
