#include "passes/open_sizes.hpp"

#include <unordered_map>

#include "core/text.hpp"
#include "ops/axes.hpp"
#include "passes/declare_shapes.hpp"
#include "passes/functions.hpp"
#include "passes/infer.hpp"
#include "passes/rewrites.hpp"

namespace onnxkit {
namespace {

/// One axis of a tensor, from which its size can be read when the model runs.
struct Source {
  Edge* edge;
  int64_t axis;

  const Dim& size() const { return (*edge->type.shape)[axis]; }
};

/// A size of a new target.
struct Product {
  int64_t number = 1;
  std::vector<Source> factors{};

  Dim size() const {
    Dim result = number;
    for (const Source& factor : factors) result = result * factor.size();
    return result;
  }
};

class Opener {
 public:
  /// `old_shapes` are from before the sizes were opened, and `old_sizes` what they were.
  Opener(std::unordered_map<const Edge*, Dims> old_shapes, Sizes old_sizes)
      : old_shapes_(std::move(old_shapes)), old_sizes_(std::move(old_sizes)) {}

  bool has_rewritten = false;

  /// The node's inputs have their new facts.
  void adapt(Node& node) {
    const size_t sizes = node.op == "Resize" ? 3 : 1;
    if (node.input(0) == nullptr || node.outputs().empty() || !has_changed(*node.input(0)) ||
        !old_shapes_.contains(&node.output()))
      return;
    if (node.op == "Slice") return slice(Match(node));
    if (node.input(sizes) == nullptr || !node.input(sizes)->constant) return;
    if (node.op == "Reshape") reshape(Match(node));
    if (node.op == "Expand") expand(Match(node));
    if (node.op == "Resize" && !node.attributes.has("axes")) resize(Match(node));
  }

  void remember(Edge& edge) {
    for (int64_t axis = 0; axis < rank_of(edge); ++axis) {
      if (is_changed({&edge, axis}) && known_.insert((*edge.type.shape)[axis].key()).second)
        seen_.push_back({&edge, axis});
    }
  }

 private:
  bool is_changed(const Source& source) const {
    return source.size().is_known() && old(source) != source.size();
  }
  Dim old(const Source& source) const { return source.size().substituted(old_sizes_); }

  bool has_changed(Edge& edge) const {
    return std::ranges::any_of(all_axes(std::max<int64_t>(rank_of(edge), 0)),
                               [&](int64_t axis) { return is_changed({&edge, axis}); });
  }

  void set_sizes(const Match& m, size_t input, const std::vector<Product>& sizes) {
    Dims dims;
    for (const Product& size : sizes) dims.push_back(size.size());
    has_rewritten = true;
    if (const auto target = reshape_target(m.root().input(0)->type.shape, dims);
        target && m.root().op == "Reshape") {
      m.root().attributes.erase("allowzero");
      return m.root().set_input(input, m.integers(*target, "shape"));
    }
    std::vector<Edge*> parts;
    for (const auto& [number, factors] : sizes) {
      Edge* part = factors.empty() || number != 1 ? m.integers({number}, "size") : nullptr;
      for (const auto& [edge, axis] : factors) {
        Edge* size = m.build("Gather", {m.build("Shape", {edge}), m.integers({axis}, "axis")});
        part = part != nullptr ? m.build("Mul", {part, size}) : size;
      }
      parts.push_back(part);
    }
    Edge* joined = m.build("Concat", parts, {{"axis", int64_t{0}}});
    joined->elements = dims;
    m.root().set_input(input, joined);
  }

  /// Finds for each old size a number, or a size seen so far, such that together they make `whole`.
  bool split(const Dim& whole, std::span<const Dim> parts, const std::vector<Source>& own,
             std::vector<Product>& sizes) const {
    if (parts.empty()) return whole == 1;
    std::vector<Product> candidates;
    for (const std::vector<Source>* sources : {&own, &seen_}) {
      for (const Source& source : *sources) {
        if (old(source) == parts[0] && !source.size().is_number())
          candidates.push_back({.factors = {source}});
      }
    }
    // Two neighbours may become one, as height and width do.
    for (size_t i = 0; i + 1 < own.size(); ++i) {
      if (old(own[i]) * old(own[i + 1]) == parts[0])
        candidates.push_back({.factors = {own[i], own[i + 1]}});
    }
    if (parts[0].is_number())
      candidates.insert(parts[0] == 1 ? candidates.begin() : candidates.end(),
                        {.number = parts[0].number()});
    for (const Product& candidate : candidates) {
      const Assumptions unneeded;
      const Dim rest = candidate.size() == 0 ? 0 : floor_div(whole, candidate.size());
      if (rest * candidate.size() != whole) continue;
      sizes.push_back(candidate);
      if (split(rest, parts.subspan(1), own, sizes)) return true;
      sizes.pop_back();
    }
    return false;
  }

  /// The axes of both sides fall into groups of equal size, and each group keeps its elements.
  void reshape(const Match& m) {
    Edge& x = *m.root().input(0);
    const Dims& to = old_shapes_.at(&m.result());
    const Dims from = old_shapes_.at(&x);
    std::vector<Product> sizes;
    size_t next_in = 0;
    for (size_t first = 0; first < to.size();) {
      std::vector<Source> own;
      Dim taken = 1;
      size_t last = first + 1;
      const auto wanted = [&] { return product(std::span(to).subspan(first, last - first)); };
      while (taken != wanted() || (last == to.size() && next_in < from.size()) ||
             (own.empty() && next_in < from.size() && from[next_in] == 1)) {
        if (next_in < from.size() &&
            (last == to.size() || own.empty() || divides(taken, wanted()))) {
          taken = taken * from[next_in];
          own.push_back({&x, static_cast<int64_t>(next_in++)});
        } else {
          require(++last <= to.size(), "its target cannot be matched with its input's sizes");
        }
      }
      Product whole;
      for (const Source& source : own) {
        if (source.size().is_number()) {
          whole.number *= source.size().number();
        } else {
          whole.factors.push_back(source);
        }
      }
      if (last == first + 1) {
        sizes.push_back(whole);
      } else {
        require(split(whole.size(), std::span(to).subspan(first, last - first), own, sizes),
                "it cuts a size that would change into {}",
                Dims(to.begin() + first, to.begin() + last));
      }
      first = last;
    }
    set_sizes(m, 1, sizes);
  }

  static bool divides(const Dim& part, const Dim& whole) {
    const Assumptions unneeded;
    return part != 0 && floor_div(whole, part) * part == whole;
  }

  /// A size that the input has already needs no stating.
  void expand(const Match& m) {
    Edge& x = *m.root().input(0);
    Ints target = integers_of(m.root(), 1).value();
    for (int64_t axis = 0; axis < rank_of(x); ++axis) {
      const int64_t at = axis + std::ssize(target) - rank_of(x);
      if (at >= 0 && is_changed({&x, axis}) && old({&x, axis}) == target[at]) target[at] = 1;
    }
    m.root().set_input(1, m.integers(target, "shape"));
    has_rewritten = true;
  }

  /// To the size of an earlier tensor if it had that, as in a U-Net, or else by the same whole
  /// factor. Any other size is meant to be fixed.
  void resize(const Match& m) {
    Edge& x = *m.root().input(0);
    const Ints target = integers_of(m.root(), 3).value();
    std::vector<Product> sizes;
    for (int64_t axis = 0; axis < std::min(rank_of(x), std::ssize(target)); ++axis) {
      Product& size = sizes.emplace_back(Product{.number = target[axis]});
      const Source own{&x, axis};
      if (!is_changed(own) || x.producer == nullptr) continue;
      const auto twin = std::ranges::find_if(seen_, [&](const Source& other) {
        return other.axis == axis && old(other) == target[axis];
      });
      if (twin != seen_.end()) {
        size = {.factors = {*twin}};
      } else if (old(own).is_number() && divides(old(own), target[axis])) {
        size = {target[axis] / old(own).number(), {own}};
      }
    }
    set_sizes(m, 3, sizes);
  }

  /// An end at the old size meant all that there is.
  void slice(const Match& m) {
    Edge& x = *m.root().input(0);
    auto ends = integers_of(m.root(), 2);
    const auto given = integers_of(m.root(), 3);
    if (!ends || !given || m.root().opset < 10 || m.root().input(2)->type.dtype != DType::Int64)
      return;
    const Ints axes =
        normal_axes(given->empty() ? all_axes(std::ssize(*ends)) : *given, rank_of(x));
    for (size_t i = 0; i < axes.size(); ++i) {
      if (!is_changed({&x, axes[i]}) || old({&x, axes[i]}) != ends->at(i)) continue;
      ends->at(i) = INT64_MAX;
      m.root().set_input(2, m.integers(*ends, "ends"));
      has_rewritten = true;
    }
  }

  std::unordered_map<const Edge*, Dims> old_shapes_;
  Sizes old_sizes_;
  /// One for each size that has changed, in the order of the graph.
  std::vector<Source> seen_;
  std::set<std::string> known_;
};

}  // namespace

bool open_sizes(Module& module, const std::vector<OpenedAxis>& axes) {
  inline_functions(module, Inlining::Local);
  Graph& graph = *module.graph;
  infer(module).require_valid();
  std::unordered_map<const Edge*, Dims> old_shapes;
  for (const Edge& edge : graph.edges()) {
    if (rank_of(edge) >= 0) old_shapes[&edge] = *edge.type.shape;
  }
  Sizes old_sizes;
  for (const auto& [place, name] : axes) {
    Edge& input = *graph.inputs[place.input];
    old_sizes[name] = input.type.shape->at(place.axis).number();
    input.type.shape->at(place.axis) = input.declared->type.shape->at(place.axis) =
        Dim::named(name);
  }
  forget_shapes(graph);
  Opener opener(std::move(old_shapes), old_sizes);
  for (Edge* input : graph.inputs) opener.remember(*input);
  infer(module, Assume::Always, [&](Node& node) {
    for (Edge* input : node.inputs()) {
      if (input != nullptr) opener.remember(*input);
    }
    with_context([&] { return "the size cannot change at " + describe(node); },
                 [&] { opener.adapt(node); });
  }).require_valid();
  return opener.has_rewritten;
}

void require_free(const Module& module, const std::string& name, const Sizes& old_sizes) {
  Module copy = module.clone();
  const Guards guards = infer(copy).guards[copy.graph.get()].checked;
  const int64_t old = old_sizes.at(name);
  std::optional<Guard> first;
  // Another size may have to change with this one.
  for (const bool is_alone : {true, false}) {
    for (const int64_t size : {2 * old, old + 32, old + 1, old / 2}) {
      Sizes sizes = old_sizes;
      for (auto& [other, value] : sizes)
        value = other == name || (!is_alone && value == old) ? size : value;
      const auto broken = std::ranges::find_if(
          guards, [&](const Guard& guard) { return guard.condition.fails_for(sizes); });
      if (broken == guards.end()) return;
      if (!first) first = *broken;
    }
  }
  throw Error(
      str("the size {} cannot be opened: {} needs {}", quote(name), first->node, first->condition),
      "export the model again with that size open");
}

}  // namespace onnxkit
