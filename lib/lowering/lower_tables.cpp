// Whatever is computed from one code alone, in however many nodes, has only 256 results. They are
// found here by running those nodes as written.
#include <numeric>
#include <unordered_map>

#include "graph/edit.hpp"
#include "lowering/quantised.hpp"
#include "ops/apply.hpp"
#include "ops/elementwise.hpp"
#include "ops/table.hpp"

namespace onnxkit {
namespace {

struct CodeLookup {
  static constexpr int kTraits = InPlace | Elementwise;
  CodeTable table;

  static std::string name() { return "Table<u8>"; }
  static void infer(Inference& in) { infer_same_shape(in); }

  void evaluate(const Call& call) const {
    look_up(table, raw<Code>(call.in(0)), raw<Code>(call.out()), call.out().size(),
            call.context.engine.pool());
  }
};

/// An edge's value for each of the source's codes or, without a source, its single one.
struct Tabulated {
  Edge* source;
  Tensor values;
};

class Tabulator {
 public:
  void visit(Node& node) {
    const auto result = tabulate(node);
    if (!result) return;
    Edge* edge = &node.output();
    if (result->source != nullptr && node.op == "QuantizeLinear" &&
        edge->type.dtype == DType::UInt8) {
      CodeLookup kernel{};
      std::ranges::copy(result->values.as<Code>(), kernel.table.begin());
      edge = &add_kernel(node, node.input(0)->producer->op, {result->source}, kernel);
      edge->producer->name = node.input(0)->producer->name;
      // The nodes stay for now, so that no edge in `known_` is freed.
      replace_uses(node.output(), *edge);
    }
    known_.emplace(edge, *result);
  }

 private:
  std::optional<Tabulated> operand(const Node& reader, Edge& edge) const {
    if (const auto found = known_.find(&edge); found != known_.end()) return found->second;
    if (edge.constant && edge.constant->size() == 1)
      return {{.source = nullptr, .values = edge.constant->load().reshaped({})}};
    if (reader.op != "DequantizeLinear" || &edge != reader.input(0) || edge.constant ||
        edge.type.dtype != DType::UInt8)
      return std::nullopt;
    std::vector<Code> all(CodeTable().size());
    std::iota(all.begin(), all.end(), 0);
    return {{.source = &edge, .values = vector_of(all)}};
  }

  std::optional<Tabulated> tabulate(const Node& node) const {
    const Operator& op = plain_operator(node);
    const bool converts = node.op == "QuantizeLinear" || node.op == "DequantizeLinear";
    if (!(converts || op.is(Elementwise)) || op.is(Random) || node.outputs().size() != 1 ||
        node.checks_data || node.opset < 7 || node.attributes.has("block_size"))
      return std::nullopt;
    Edge* source = nullptr;
    std::vector<Value> inputs;
    for (Edge* edge : node.inputs()) {
      inputs.emplace_back();
      if (edge == nullptr) continue;
      const auto known = operand(node, *edge);
      if (!known || (known->source != nullptr && source != nullptr && known->source != source))
        return std::nullopt;
      if (known->source != nullptr) source = known->source;
      inputs.back() = known->values;
    }
    if (source != nullptr && !same_shape(*source, node.output())) return std::nullopt;
    try {
      Context context({Engine::Plain});
      return {{.source = source,
               .values = evaluate(op, node, arguments_of(inputs), context)[0].tensor()}};
    } catch (const Error&) {
      // A code that the node refuses may never come.
      return std::nullopt;
    }
  }

  std::unordered_map<const Edge*, Tabulated> known_;
};

}  // namespace

void lower_tables(Lowering& lowering) {
  Tabulator tabulator;
  lowering.for_each_plain_node([&](Node& node) { tabulator.visit(node); });
  remove_dead_code(lowering.top);
}

}  // namespace onnxkit
