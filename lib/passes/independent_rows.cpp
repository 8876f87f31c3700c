#include "passes/independent_rows.hpp"

#include "graph/edge_table.hpp"
#include "graph/edit.hpp"
#include "ops/table.hpp"
#include "passes/facts.hpp"
#include "passes/functions.hpp"
#include "passes/infer.hpp"
#include "passes/input_sizes.hpp"

namespace onnxkit {
namespace {

enum class Role : std::uint8_t {
  /// The same for all rows.
  Fixed,
  /// It follows from the number of rows.
  Sizes,
  /// It has a part for each row.
  Rows,
};

const Dim& row_count() {
  static const Dim count = Dim::named("rows");
  return count;
}

/// -1 unless that axis has only axes of size 1 in front of it, and fixed ones behind.
int64_t row_axis(const Edge& edge) {
  if (rank_of(edge) < 1) return -1;
  const Dims& shape = *edge.type.shape;
  const auto found = std::ranges::find_if(shape, [](const Dim& size) { return size != 1; });
  const bool is_rows = found != shape.end() && *found == row_count() &&
                       std::all_of(found + 1, shape.end(), std::mem_fn(&Dim::is_number));
  return is_rows ? found - shape.begin() : -1;
}

bool is_one_of(const Node& node, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, unqualified_name(node.op)) > 0;
}

/// Whether the node keeps the rows of this input apart, given that its results have them too.
bool keeps_rows_apart(const Node& node, size_t input) {
  const Edge& rows = *node.input(input);
  const Operator& op = *find_operator(node);
  if (op.is(Elementwise) || (op.is(View) && input == 0) || node.op.starts_with("Reduce") ||
      is_one_of(node,
                {"Identity", "Cast", "Clip", "LabelEncoder", "CategoryMapper", "OneHotEncoder"}))
    return true;
  if (is_one_of(node, {"Gather", "ArrayFeatureExtractor"}) && input == 1) return true;
  // The others take a tensor of one axis as a single row.
  if (domain_of(node.op) == "ai.onnx.ml") return rank_of(rows) == 2 && row_axis(rows) == 0;
  if (is_one_of(node, {"MatMul", "Gemm", "Conv", "MaxPool", "AveragePool", "GlobalAveragePool",
                       "Slice", "BatchNormalization"}))
    return input == 0 && row_axis(rows) == 0 && !node.flag("training_mode") &&
           (node.op != "Slice" || node.input(4) == nullptr);
  const bool starts_at_zero = is_one_of(node, {"Gather", "Split", "ArgMax", "ArgMin"});
  if (!starts_at_zero && !is_one_of(node, {"Concat", "Softmax", "LogSoftmax", "TopK",
                                           "LayerNormalization", "LpNormalization"}))
    return false;
  const int64_t axis = node.integer("axis", starts_at_zero ? 0 : -1);
  return (input == 0 || node.op == "Concat") &&
         (axis < 0 ? axis + rank_of(rows) : axis) > row_axis(rows);
}

/// Nothing if rows may mix in the node.
std::optional<Role> role_of_results(const Node& node, const EdgeTable<Role>& roles) {
  const auto varies = [&](const Edge* edge) { return roles[*edge] != Role::Fixed; };
  if (std::ranges::none_of(node.dependencies(), varies)) return Role::Fixed;
  if (!node.subgraphs.empty() || find_operator(node) == nullptr || node.outputs().empty())
    return std::nullopt;
  if (node.output().constant) return Role::Fixed;
  if (node.output().elements) return Role::Sizes;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Role role = node.input(i) != nullptr ? roles[*node.input(i)] : Role::Fixed;
    const bool is_shape =
        node.op == "ConstantOfShape" || (i == 1 && is_one_of(node, {"Reshape", "Expand"}));
    if (role == Role::Sizes && !is_shape) return std::nullopt;
    if (role == Role::Rows && !keeps_rows_apart(node, i)) return std::nullopt;
  }
  const auto has_rows = [&](const Edge* edge) {
    return row_axis(*edge) >= 0 || is_one_of(node, {"ZipMap"}) || !edge->type.is_tensor();
  };
  return std::ranges::all_of(node.outputs(), has_rows) ? std::optional(Role::Rows) : std::nullopt;
}

}  // namespace

bool has_independent_rows(Module module, std::span<const NamedValue> batched,
                          std::span<const NamedValue> others) {
  Graph& graph = *module.graph;
  for (const auto& [name, value] : others) input_named(graph, name).type = type_of(value);
  for (const auto& [name, value] : batched) {
    Type& type = input_named(graph, name).type;
    type = type_of(value);
    type.shape->front() = row_count();
  }
  freeze_defaults(graph);
  inline_functions(module);
  remove_dead_code(graph);
  Inferred inferred = infer(module);
  // All other sizes are numbers, so a guard would be about the number of rows.
  if (!inferred.problems.empty() || inferred.guards[&graph].checked.size() > 0) return false;
  EdgeTable<Role> roles(graph);
  for (const Edge* input : graph.inputs)
    roles[*input] = row_axis(*input) >= 0 ? Role::Rows : Role::Fixed;
  for (const Node& node : graph.nodes()) {
    const std::optional<Role> role = role_of_results(node, roles);
    if (!role) return false;
    for (const Edge* output : node.outputs()) roles[*output] = *role;
  }
  return std::ranges::all_of(graph.results(), [&](const Edge* result) {
    return roles[*result] == Role::Rows && row_axis(*result) <= 0;
  });
}

}  // namespace onnxkit
