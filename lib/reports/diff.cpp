#include "core/text.hpp"
#include "graph/equality.hpp"
#include "passes/declare_shapes.hpp"
#include "passes/infer.hpp"
#include "reports/divergence.hpp"
#include "reports/json.hpp"
#include "reports/pairing.hpp"
#include "reports/reports.hpp"
#include "reports/table.hpp"
#include "reports/wording.hpp"
#include "verify/statistics.hpp"

namespace onnxkit {
namespace {

class Differ {
 public:
  struct Change {
    std::string change, kind, name, detail;
  };
  std::vector<Change> changes;
  /// Of the second model's nodes.
  Marks marks;

  void compare(const Module& a, const Module& b, const Pairing& pairing) {
    const auto versions = [](const Module& module) {
      Named named;
      for (const auto& [domain, version] : module.opsets)
        named[domain.empty() ? "ai.onnx" : domain] = std::to_string(version);
      return named;
    };
    compare("opset", versions(a), versions(b));
    compare("metadata", {a.metadata.begin(), a.metadata.end()},
            {b.metadata.begin(), b.metadata.end()});
    compare("input", inputs_of(*a.graph), inputs_of(*b.graph));
    compare("output", outputs_of(*a.graph), outputs_of(*b.graph));
    compare(*a.graph, *b.graph, pairing);
    for (const auto& mine : a.functions) {
      if (const auto theirs = b.functions.find(mine->op, mine->overload))
        compare(mine->body, theirs->body, Pairing(mine->body, theirs->body));
    }
  }

 private:
  using Named = std::map<std::string, std::string>;

  static Named inputs_of(const Graph& graph) {
    Named named;
    for (const Edge* input : graph.inputs) named[input->name] = to_string(input->type);
    return named;
  }

  static Named outputs_of(const Graph& graph) {
    Named named;
    for (size_t i = 0; i < graph.outputs.size(); ++i)
      named[graph.outputs[i].name] = to_string(graph.results()[i]->type);
    return named;
  }

  void compare(const std::string& kind, const Named& a, const Named& b) {
    for (const auto& [name, value] : a) {
      if (!b.contains(name))
        changes.push_back({.change = "removed", .kind = kind, .name = name, .detail = value});
      if (b.contains(name) && b.at(name) != value)
        changes.push_back({.change = "changed",
                           .kind = kind,
                           .name = name,
                           .detail = value + " -> " + b.at(name)});
    }
    for (const auto& [name, value] : b) {
      if (!a.contains(name))
        changes.push_back({.change = "added", .kind = kind, .name = name, .detail = value});
    }
  }

  /// A constant's node only carries a weight, which is compared where it is used.
  static const Weight* weight_of(const Edge* edge) {
    if (edge == nullptr) return nullptr;
    if (edge->default_value) return &*edge->default_value;
    return edge->constant && (edge->producer == nullptr || edge->producer->op == "Constant")
               ? &*edge->constant
               : nullptr;
  }

  void compare(const Graph& a, const Graph& b, const Pairing& pairing) {
    for (const Node& node : a.nodes()) {
      if (node.op == "Constant") continue;
      if (const Node* twin = pairing.twin(node)) {
        const size_t before = changes.size();
        compare(node, *twin, pairing);
        mark_changed(*twin, before);
      } else {
        changes.push_back(
            {.change = "removed", .kind = "node", .name = label_of(node), .detail = node.op});
      }
    }
    for (const Node& node : b.nodes()) {
      if (node.op == "Constant" || pairing.twin(node) != nullptr) continue;
      changes.push_back(
          {.change = "added", .kind = "node", .name = label_of(node), .detail = node.op});
      marks[label_of(node)].change = "added";
    }
    for (size_t i = 0; i < std::min(a.outputs.size(), b.outputs.size()); ++i) {
      if (const auto rewired = compare(a.results()[i], b.results()[i], pairing))
        changes.push_back({.change = "changed",
                           .kind = "output",
                           .name = a.outputs[i].name,
                           .detail = "comes from " + *rewired});
    }
  }

  /// With the changes from `first` on.
  void mark_changed(const Node& node, size_t first) {
    for (const auto& [change, kind, name, detail] : std::span(changes).subspan(first)) {
      Mark& mark = marks[label_of(node)];
      mark.change = "changed";
      mark.details.push_back(kind == "node" && change == "changed"
                                 ? detail
                                 : str("{} {} {}: {}", change, kind, name, detail));
    }
  }

  /// Compares two weights; for other edges, says how they differ if they are not counterparts.
  std::optional<std::string> compare(const Edge* a, const Edge* b, const Pairing& pairing) {
    if (weight_of(a) != nullptr && weight_of(b) != nullptr) {
      if (compared_.emplace(a, b).second) compare(a->name, *weight_of(a), *weight_of(b));
      return std::nullopt;
    }
    const auto name = [](const Edge* edge) {
      return edge != nullptr ? quote(edge->name) : "nothing";
    };
    if (a != nullptr && b != nullptr &&
        (pairing.twin(*a) == b || (pairing.twin(*a) == nullptr && a->name == b->name)))
      return std::nullopt;
    return a == b ? std::nullopt : std::optional(name(a) + " -> " + name(b));
  }

  void compare(const Node& a, const Node& b, const Pairing& pairing) {
    const auto changed = [&](const std::string& detail) {
      changes.push_back(
          {.change = "changed", .kind = "node", .name = label_of(a), .detail = detail});
    };
    for (const Attribute& mine : a.attributes) {
      const Attribute* theirs = b.attributes.find(mine.name);
      if (theirs == nullptr || !same_attribute(mine, *theirs))
        changed(str("{}: {} -> {}", mine.name, describe(mine),
                    theirs != nullptr ? describe(*theirs) : "unset"));
    }
    for (const Attribute& theirs : b.attributes) {
      if (!a.attributes.has(theirs.name))
        changed(str("{}: unset -> {}", theirs.name, describe(theirs)));
    }
    for (size_t i = 0; i < std::max(a.inputs().size(), b.inputs().size()); ++i) {
      if (const auto rewired = compare(a.input(i), b.input(i), pairing))
        changed(str("input {}: {}", i, *rewired));
    }
    for (const Subgraph& inner : a.subgraphs) {
      const auto other = std::ranges::find(b.subgraphs, inner.name, &Subgraph::name);
      if (other != b.subgraphs.end())
        compare(*inner.graph, *other->graph, Pairing(*inner.graph, *other->graph));
    }
  }

  void compare(const std::string& name, const Weight& a, const Weight& b) {
    if (same_weight(a, b)) return;
    std::string detail = describe(a) + " -> " + describe(b);
    if (describe(a) == describe(b) && a.shape() == b.shape() && has_statistics(a.dtype())) {
      const Deviation deviation(b.load(), a.load());
      detail = str("{}: by up to {:.3g}, cosine {:.6f}", describe(a), deviation.max_abs,
                   deviation.cosine);
    }
    changes.push_back({.change = "changed", .kind = "weight", .name = name, .detail = detail});
  }

  std::set<std::pair<const Edge*, const Edge*>> compared_;
};

/// The nodes that only `a` has go in behind the counterparts of their inputs.
MarkedModule with_removed_nodes(const Graph& a, const Module& b, Marks marks) {
  MarkedModule marked{b.clone(), std::move(marks)};
  Graph& graph = *marked.module.graph;
  const Pairing pairing(a, graph);
  std::unordered_map<const Edge*, Edge*> copies;
  const auto counterpart = [&](const Edge* edge) -> Edge* {
    if (edge == nullptr) return nullptr;
    if (const Edge* twin = pairing.twin(*edge); twin != nullptr && !copies.contains(edge))
      return &graph.edges()[twin->index];
    if (!copies.contains(edge))
      static_cast<Fact&>(*(copies[edge] = &graph.add_edge(edge->name))) = *edge;
    return copies[edge];
  };
  for (const Node& node : a.nodes()) {
    if (node.op == "Constant" || pairing.twin(node) != nullptr) continue;
    std::vector<Edge*> inputs;
    std::ranges::transform(node.inputs(), std::back_inserter(inputs), counterpart);
    Node& copy = graph.add_node(node.op, node.opset, inputs);
    copy.name = label_of(node) + " (removed)";
    copy.attributes = node.attributes;
    for (const Edge* output : node.outputs()) copies[output] = &copy.add_output(output->name);
    marked.marks[copy.name].change = "removed";
  }
  return marked;
}

}  // namespace

Report diff_modules(Module a, Module b, const std::optional<Trial>& trial, MarkedModule* marked) {
  constexpr size_t kMostOfAKind = 20;
  infer(a);
  infer(b);
  const Pairing pairing(*a.graph, *b.graph);
  Differ differ;
  differ.compare(a, b, pairing);
  if (marked != nullptr) *marked = with_removed_nodes(*a.graph, b, differ.marks);
  Table table("llll");
  Json rows = Json::array();
  std::map<std::pair<std::string, std::string>, size_t> counts;
  for (const auto& [change, kind, name, detail] : differ.changes) {
    if (++counts[{change, kind}] <= (trial ? 3 : kMostOfAKind))
      table.add({change, kind, name, detail});
    rows.push_back({{"change", change}, {"kind", kind}, {"name", name}, {"detail", detail}});
  }
  Strings totals;
  for (const auto& [what, count] : counts)
    totals.push_back(plural(static_cast<int64_t>(count), what.second) + " " + what.first);
  std::string text = rows.empty() ? "The structure and the weights are the same.\n"
                                  : str("{}In all: {}.\n", table.text(), join(totals, ", "));
  Json fields = {{"same", nullptr}, {"differences", rows}};
  if (trial) text += "\n";
  const bool same = trial ? compare_runs(std::move(a), std::move(b), *trial, text, fields,
                                         marked != nullptr ? &marked->marks : nullptr)
                          : rows.empty();
  fields["same"] = same;
  return make_report(text, fields, same);
}

}  // namespace onnxkit
