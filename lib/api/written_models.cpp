#include "api/written_models.hpp"

#include "formats/okm.hpp"
#include "formats/onnx/opset.hpp"
#include "formats/onnx/writer.hpp"
#include "graph/input_axes.hpp"
#include "passes/declare_shapes.hpp"
#include "passes/functions.hpp"
#include "passes/infer.hpp"
#include "passes/input_sizes.hpp"
#include "passes/opsets/change.hpp"
#include "passes/validate.hpp"

namespace onnxkit {
namespace {

void convert_with_libonnx(Module& module, int64_t opset) {
  infer(module);
  declare_shapes(*module.graph);
  const Guards guards = module.graph->guards;
  if (describe_guards(*module.graph).size() > guards.size())
    throw Error("the opset of a .okm file that has guards in its subgraphs cannot change",
                "convert the original model");
  module = convert_opset(module, opset);
  module.graph->guards = guards;
  name_input_sizes(*module.graph);
}

}  // namespace

void require_model_path(const Path& path, std::string_view others) {
  constexpr std::array kExtensions = {".onnx", ".okm", ".onnxtxt", ".json", ".textproto"};
  if (std::ranges::count(kExtensions, extension_of(path)) == 0)
    throw Error(str("the kind of output file {} is not known", file_label(path)),
                str("name it .onnx or .okm, or .onnxtxt, .json or .textproto for text{}", others));
}

void write_model(const Module& module, const Path& path, bool with_external_data) {
  if (extension_of(path) == ".okm") return write_okm(module, path);
  note_assumptions(*module.graph);
  if (extension_of(path) != ".onnx") return write_onnx_text(module, path);
  write_onnx(module, path, with_external_data ? -1 : kMaxInlineWeightBytes);
}

void require_valid(Module& module) {
  if (infer(module).problems.empty()) return;
  Module apart = module.clone();
  for (const auto& [name, places] : axes_by_name(*apart.graph)) {
    if (places.size() > 1) name_apart(*apart.graph, places);
  }
  infer(apart).require_valid();
}

void move_to_opset(Module& module, int64_t opset) {
  require_known_opset(opset);
  inline_functions(module, Inlining::Local);
  const int64_t current = module.opsets.try_emplace("", opset).first->second;
  if (opset < current && current > kOldestOpset) lower_opset(module, std::max(opset, kOldestOpset));
  if (std::min(opset, current) < kOldestOpset && opset != current)
    convert_with_libonnx(module, std::min(opset, kOldestOpset));
  if (opset >= std::max(current, kOldestOpset)) raise_opset(module, opset);
  check_schemas(module);
}

int64_t count_nodes(const Module& module) {
  int64_t count = 0;
  for_each_node(*module.graph, [&](const Node&) { ++count; });
  for (const auto& function : module.functions)
    for_each_node(function->body, [&](const Node&) { ++count; });
  return count;
}

}  // namespace onnxkit
