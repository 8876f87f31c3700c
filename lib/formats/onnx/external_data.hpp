// Weights that are kept outside ONNX's messages.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "core/files.hpp"
#include "core/weight.hpp"

namespace onnxkit {

/// The key-value pairs of a TensorProto's external_data.
using ExternalReference = std::map<std::string, std::string>;

/// Gives the weight that a reference stands for.
using WeightSource = std::function<Weight(const ExternalReference&, DType, const Shape&)>;

/// Stores a weight and returns its reference, or returns nothing to leave it in the message.
using WeightSink = std::function<std::optional<ExternalReference>(const Weight&)>;

/// The number under `key`, if there is one.
std::optional<int64_t> number_in(const ExternalReference& reference, const std::string& key);

/// Finds weights in `model` itself and in files beside its `path`, each opened on first use.
WeightSource weights_beside(Bytes model, const Path& path);

}  // namespace onnxkit
