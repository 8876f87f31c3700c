#pragma once

#include <string>
#include <string_view>

namespace onnxkit {

/// Copies a serialised ModelProto without the bytes of its large tensors, which protobuf would
/// parse slowly and keep a second copy of. Each becomes external data with an offset and a length
/// but no location, meaning `model` itself.
std::string without_weights(std::string_view model);

}  // namespace onnxkit
