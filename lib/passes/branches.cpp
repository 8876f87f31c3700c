#include "graph/copy.hpp"
#include "graph/edit.hpp"
#include "passes/rewrites.hpp"

namespace onnxkit {

int64_t take_constant_branches(Graph& graph) {
  int64_t count = 0;
  for_each_graph(graph, [&](Graph& inner) {
    for (auto next = inner.nodes().begin(); next != inner.nodes().end();) {
      Node& node = *next++;
      const auto condition = node.op == "If" ? scalar_value(node.input(0)) : std::nullopt;
      if (!condition) continue;
      const Graph& branch = node.subgraph(*condition != 0 ? "then_branch" : "else_branch");
      const std::vector<Edge*> results = splice_graph(branch, {}, node);
      for (size_t i = 0; i < node.outputs().size(); ++i)
        replace_uses(node.output(i), *results.at(i));
      inner.erase(node);
      ++count;
    }
  });
  return count;
}

}  // namespace onnxkit
