// The doc strings among a node's or a model's extras.
#pragma once

#include "graph/attributes.hpp"

namespace onnxkit {

std::string node_doc_string(const Extras& extras);
std::string model_doc_string(const Extras& extras);

}  // namespace onnxkit
