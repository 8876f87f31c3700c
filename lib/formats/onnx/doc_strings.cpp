#include "formats/onnx/doc_strings.hpp"

#include "formats/onnx/messages.hpp"

namespace onnxkit {
namespace {

/// Exporters put whole stack traces there.
template <class Proto>
std::string doc_string_in(const Extras& extras) {
  constexpr size_t kLongest = 1000;
  Proto proto;
  restore(extras, proto);
  return proto.doc_string().substr(0, kLongest);
}

}  // namespace

std::string node_doc_string(const Extras& extras) { return doc_string_in<onnx::NodeProto>(extras); }

std::string model_doc_string(const Extras& extras) {
  return doc_string_in<onnx::ModelProto>(extras);
}

About about(const Module& module) {
  onnx::ModelProto model;
  onnx::GraphProto graph;
  restore(module.extras, model);
  restore(module.graph->extras, graph);
  return {model.domain(), model.doc_string(), graph.doc_string(), model.model_version()};
}

}  // namespace onnxkit
