#pragma once

#include "passes/translation.hpp"

namespace onnxkit {

/// Each returns the outputs, and throws an Error for a form that it does not cover.
using Definitions = std::map<std::string_view, Terms (*)(Translation&)>;

Definitions attention_definitions();
Definitions elementwise_definitions();
Definitions layer_definitions();
Definitions layout_definitions();
Definitions normalisation_definitions();
Definitions quantiser_definitions();

}  // namespace onnxkit
