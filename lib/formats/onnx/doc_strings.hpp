// What a node's or a model's extras tell a reader.
#pragma once

#include "graph/module.hpp"

namespace onnxkit {

std::string node_doc_string(const Extras& extras);
std::string model_doc_string(const Extras& extras);

/// With doc strings of any length.
struct About {
  std::string domain, doc_string, graph_doc_string;
  int64_t version = 0;
};

About about(const Module& module);

}  // namespace onnxkit
