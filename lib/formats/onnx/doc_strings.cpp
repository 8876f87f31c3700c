#include "formats/onnx/doc_strings.hpp"

#include "formats/onnx/message.hpp"

namespace onnxkit {
namespace {

/// Exporters put whole stack traces there.
std::string doc_string_in(std::string_view type, const Extras& extras) {
  constexpr size_t kLongest = 1000;
  return Messages().parse(type, extras).text("doc_string").substr(0, kLongest);
}

}  // namespace

std::string node_doc_string(const Extras& extras) { return doc_string_in("NodeProto", extras); }

std::string model_doc_string(const Extras& extras) { return doc_string_in("ModelProto", extras); }

About about(const Module& module) {
  Messages messages;
  const Message model = messages.parse("ModelProto", module.extras);
  const Message graph = messages.parse("GraphProto", module.graph->extras);
  return {.domain = model.text("domain"),
          .doc_string = model.text("doc_string"),
          .graph_doc_string = graph.text("doc_string"),
          .version = model.integer("model_version")};
}

}  // namespace onnxkit
