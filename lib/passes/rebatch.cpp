#include "passes/rebatch.hpp"

#include <unordered_map>

#include "core/strided.hpp"
#include "core/text.hpp"
#include "ops/axes.hpp"
#include "passes/declare_shapes.hpp"
#include "passes/infer.hpp"
#include "passes/pattern.hpp"
#include "passes/simplify.hpp"

namespace onnxkit {
namespace {

class Rebatcher {
 public:
  Rebatcher(Edge& source, int64_t old_size, std::string name)
      : source_(source), old_size_(old_size), name_(std::move(name)) {}

  /// The node's inputs have their new facts, and its outputs still the old.
  void adapt(Node& node) {
    const Match m(node);
    const auto axis = node.input(0) != nullptr ? batch_axis(*node.input(0)) : std::nullopt;
    if (node.op == "Reshape" && axis) return reshape(m, *axis);
    if (node.op == "Resize" && axis == 0 && node.input(3) != nullptr && node.input(3)->constant &&
        node.integers("axes", {0}).at(0) == 0) {
      return node.set_input(3, sizes_with_batch(m, *integers_of(node, 3), 0));
    }
    if (node.op == "Expand" && axis) return expand(m, *axis);
    if ((node.op == "LSTM" || node.op == "GRU" || node.op == "RNN") && axis) {
      for (const size_t state : {5, 6}) repeat(m, state, *axis, true);
      return;
    }
    // Beside a batch, a tensor that still has the old size is the same for every row.
    const auto batched = std::ranges::find_if(
        node.inputs(), [&](const Edge* input) { return input != nullptr && batch_axis(*input); });
    const bool joins = node.op == "Concat";
    if (batched == node.inputs().end() || (!joins && (old_size_ == 1 || !broadcasts(node)))) return;
    const int64_t from_end = rank_of(**batched) - *batch_axis(**batched);
    if (joins && normal_axis(node.integer("axis"), rank_of(**batched)) == *batch_axis(**batched))
      return;
    for (size_t i = 0; i < node.inputs().size(); ++i)
      repeat(m, i, rank_of(*node.input(i)) - from_end, joins);
  }

  std::optional<int64_t> batch_axis(const Edge& edge) const {
    for (int64_t axis = 0; axis < rank_of(edge); ++axis) {
      std::set<std::string> names;
      (*edge.type.shape)[axis].collect_names(names);
      if (names.contains(name_)) return axis;
    }
    return std::nullopt;
  }

 private:
  static bool broadcasts(const Node& node) {
    return node.op == "Add" || node.op == "Sub" || node.op == "Mul" || node.op == "Div" ||
           node.op == "Where";
  }

  Edge* sizes_with_batch(const Match& m, const Ints& sizes, int64_t axis) const {
    std::vector<Edge*> parts = {
        m.build("Gather", {m.build("Shape", {&source_}), m.integers({0}, "batch_axis")})};
    if (axis > 0)
      parts.insert(parts.begin(), m.integers({sizes.begin(), sizes.begin() + axis}, "before"));
    if (axis + 1 < std::ssize(sizes))
      parts.push_back(m.integers({sizes.begin() + axis + 1, sizes.end()}, "after"));
    Edge* joined = m.build("Concat", parts, {{"axis", int64_t{0}}});
    joined->elements = to_dims(sizes);
    (*joined->elements)[axis] = Dim::named(name_);
    return joined;
  }

  /// Takes the input's first row along `axis`, and repeats it for the batch if it cannot broadcast.
  void repeat(const Match& m, size_t input, int64_t axis, bool in_full) const {
    Edge* edge = m.root().input(input);
    if (edge == nullptr || axis < 0 || axis >= rank_of(*edge) ||
        (*edge->type.shape)[axis] != old_size_)
      return;
    if (old_size_ > 1) edge = m.build("Gather", {edge, m.integers({0}, "row")}, {{"axis", axis}});
    if (in_full)
      edge = m.build("Expand", {edge, sizes_with_batch(m, Ints(rank_of(*edge), 1), axis)});
    m.root().set_input(input, edge);
  }

  static void expand(const Match& m, int64_t axis) {
    auto target = integers_of(m.root(), 1);
    const int64_t at = target ? axis + std::ssize(*target) - rank_of(*m.root().input(0)) : -1;
    if (at < 0 || (*target)[at] == 1) return;
    (*target)[at] = 1;
    m.root().set_input(1, m.integers(*target, "shape"));
  }

  /// The batch goes to the axis of `to` that has as many elements in front of it: one of its own if
  /// there is such, and otherwise the one that it is merged with.
  int64_t new_axis(const Shape& from, int64_t axis, const Shape& to) const {
    const AxisSplit split = split_at(from, axis);
    int64_t before = 0;
    std::optional<int64_t> after;
    for (int64_t i = 0, outer = 1; i < std::ssize(to); outer *= to[i++]) {
      if (outer < split.outer) {
        before = i;
      } else if (to[i] == old_size_ && outer * old_size_ <= split.outer * split.size) {
        return i;
      } else if (outer == split.outer && !after) {
        after = i;
      }
    }
    if (!after || *after == 0 || split.size > 1) return after.value_or(before);
    // A batch of 1 between two axes could join either. The features, which come last, and an axis
    // that is carried over unchanged are the less likely.
    const bool is_carried = axis + 1 < std::ssize(from) && to[*after] == from[axis + 1];
    return is_carried || *after + 1 == std::ssize(to) ? before : *after;
  }

  void reshape(const Match& m, int64_t axis) const {
    Dims before = *m.root().input(0)->type.shape;
    for (Dim& size : before) size = size.substituted({{name_, old_size_}});
    auto target = m.result().type.static_shape();
    const auto from = to_numbers(before);
    if (!target || !from || m.root().input(1) == nullptr || !m.root().input(1)->constant) return;
    if (target->empty()) return;
    (*target)[new_axis(*from, axis, *target)] = -1;
    m.root().set_input(1, m.integers(*target, "shape"));
    m.root().attributes.erase("allowzero");
  }

  Edge& source_;
  int64_t old_size_;
  std::string name_;
};

}  // namespace

void open_batch(Module& module, int64_t old_size, const std::string& name,
                const std::vector<Edge*>& among) {
  // Exporters often build even a constant shape from pieces.
  simplify(module, {.skip = {"shapes", "no-ops", "chains", "layers", "duplicates", "compounds"}});
  Graph& graph = *module.graph;
  Edge* source = nullptr;
  for (Edge* input : among.empty() ? graph.inputs : among) {
    if (input->default_value || rank_of(*input) < 1 || input->type.shape->front() != old_size)
      continue;
    input->type.shape->front() = input->declared->type.shape->front() = Dim::named(name);
    if (source == nullptr) source = input;
  }
  require(source != nullptr, "no input has a batch of {}", old_size);
  forget_shapes(graph);
  Rebatcher rebatcher(*source, old_size, name);
  for (Node& node : graph.nodes()) {
    with_context(
        [&] { return str("the batch size cannot change at {}", describe(node)); },
        [&] {
          const bool takes_batch = std::ranges::any_of(node.dependencies(), [&](const Edge* edge) {
            return rebatcher.batch_axis(*edge).has_value();
          });
          if (!takes_batch) return;
          require(node.subgraphs.empty(), "its subgraphs have the old size");
          rebatcher.adapt(node);
          infer_node(node);
          const bool measures = node.op == "Shape" || node.op == "Size";
          if (!measures && rank_of(node.output()) >= 0 && !rebatcher.batch_axis(node.output()) &&
              std::ranges::all_of(*node.output().type.shape, &Dim::is_known)) {
            fail("its result has the shape {} whatever the batch", *node.output().type.shape);
          }
        });
  }
  for (const auto& [key, value] : module.metadata) {
    const std::string lower = lower_case(key);
    if ((lower.find("batch") != std::string::npos || lower.find("shape") != std::string::npos) &&
        value.find(std::to_string(old_size)) != std::string::npos) {
      warn("the metadata {} still says {}", quote(key), quote(value));
    }
  }
}

}  // namespace onnxkit
