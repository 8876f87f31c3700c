// Cutting, editing and joining models.
#include "api/input_reader.hpp"
#include "api/written_models.hpp"
#include "core/text.hpp"
#include "onnxkit/edit.hpp"
#include "onnxkit/rewrite.hpp"
#include "passes/declare_shapes.hpp"
#include "passes/edits.hpp"
#include "passes/extract.hpp"
#include "passes/functions.hpp"
#include "passes/merge.hpp"
#include "passes/opsets/change.hpp"
#include "passes/schema_checks.hpp"
#include "reports/json.hpp"
#include "reports/table.hpp"
#include "verify/verifier.hpp"

namespace onnxkit {
namespace {

/// Tells what it now takes and gives.
Report write_and_describe(const Module& module, const Path& path) {
  write_model(module, path);
  Table table("knt");
  Json inputs = Json::array();
  Json outputs = Json::array();
  for (const Edge* input : module.graph->inputs) {
    table.add({inputs.empty() ? "Inputs" : "", input->name, to_string(input->type)});
    inputs.emplace_back(describe_value(input->name, input->type));
  }
  for (const Output& output : module.graph->outputs) {
    table.add({outputs.empty() ? "Outputs" : "", output.name, to_string(output.declared.type)});
    outputs.emplace_back(describe_value(output.name, output.declared.type));
  }
  return make_report(
      str("Wrote {}: {}\n{}", file_label(path), plural(count_nodes(module), "node"), table.text()),
      {{"output", path.string()},
       {"nodes", count_nodes(module)},
       {"inputs", inputs},
       {"outputs", outputs}});
}

int64_t count_misfits(const Module& module, std::string& last) {
  int64_t count = 0;
  for_each_node(*module.graph, [&](const Node& node) {
    const Schema* schema = schema_of(node.op, node.opset);
    const auto why = schema != nullptr ? misfit(node, *schema) : std::nullopt;
    if (!why) return;
    last = str("{}: {}", describe(node), *why);
    ++count;
  });
  return count;
}

/// Applies `change`, and refuses the result if that has made it invalid.
void change_validly(Module& module, FunctionRef<void()> change) {
  std::string misfit;
  require_valid(module);
  const int64_t before = count_misfits(module, misfit);
  change();
  with_context([] { return "the result would be invalid"; },
               [&] {
                 require_valid(module);
                 require(count_misfits(module, misfit) <= before, "{}", misfit);
               });
  declare_shapes(*module.graph);
  for (const Output& output : module.graph->outputs) {
    require(output.declared.type != Type{}, "the type of {} is not known", quote(output.name));
    if (output.declared.type.is_tensor() && !output.declared.type.shape)
      warn("the rank of output {} is not known, which ONNX's checker refuses", quote(output.name));
  }
}

Module part_to_merge(const Model& model) {
  return in_model(model, [&] {
    Module module = checked_module(model);
    inline_functions(module, Inlining::Local);
    require_valid(module);
    if (module.opsets.contains("") && module.opsets[""] < kOldestOpset)
      move_to_opset(module, kOldestOpset);
    return module;
  });
}

}  // namespace

Report extract(const Model& model, const Path& path, const Strings& from, const Strings& to) {
  require_model_path(path);
  return write_and_describe(in_model(model,
                                     [&] {
                                       Module part = checked_module(model);
                                       extract(part, from, to);
                                       return part;
                                     }),
                            path);
}

Report edit(const Model& model, const Path& path, const Edits& edits) {
  require_model_path(path);
  return write_and_describe(
      in_model(model,
               [&] {
                 Module module = checked_module(model);
                 std::vector<NamedValue> values;
                 for (const std::string& text : edits.values)
                   values.push_back(typed_input(*module.graph, text));
                 change_validly(module, [&] { apply_edits(module, edits, values); });
                 for (const Edge* input : module.graph->inputs) {
                   if (input->readers.empty())
                     note("no output depends on input {}; --set takes it away", quote(input->name));
                 }
                 return module;
               }),
      path);
}

Report merge(const Model& first, const Model& second, const Path& path,
             const Strings& connections) {
  require_model_path(path);
  Module module = part_to_merge(first);
  Module other = part_to_merge(second);
  // Its conditions are about inputs that go.
  note_assumptions(*other.graph);
  for_each_graph(*other.graph, [](Graph& graph) { graph.guards = {}; });
  const auto opset_of = [](const Module& part) {
    return part.opsets.contains("") ? part.opsets.at("") : 0;
  };
  const int64_t opset = std::max(opset_of(module), opset_of(other));
  change_validly(module, [&] { merge_into(module, other, connections); });
  if (opset > opset_of(module)) {
    const Module mixed = module.clone();
    const VerifyOptions options;
    Verifier verifier(mixed, options);
    change_validly(module, [&] { move_to_opset(module, opset); });
    const auto why = verifier.mismatch(module);
    if (why && !verifier.excuse_as_noise())
      fail("moving to opset {} changes the result: {}", opset, *why);
    verifier.conclude();
  }
  return write_and_describe(module, path);
}

}  // namespace onnxkit
