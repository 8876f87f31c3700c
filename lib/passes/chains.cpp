// Neighbours that do the work of one node.
#include "core/strided.hpp"
#include "ops/axes.hpp"
#include "ops/layout.hpp"
#include "passes/rewrites.hpp"

namespace onnxkit {
namespace {

Pattern any_reshape(const Pattern& x, bool shared) {
  const auto one = [&](const char* op) {
    return shared ? Pattern(op, {x}).shared() : Pattern(op, {x});
  };
  return one("Reshape") | one("Flatten") | one("Squeeze") | one("Unsqueeze");
}

Edge* merge_reshapes(const Match& m, Edge& x) {
  if (same_shape(x, m.result())) return &x;
  if (rank_of(m.result()) < 0) return nullptr;
  if (const auto target = reshape_target(x.type.shape, *m.result().type.shape))
    return m.build("Reshape", {&x, m.integers(*target, "shape")});
  // A target that copies no size does not care what came before.
  if (m.root().op != "Reshape") return nullptr;
  const auto given = integers_of(m.root(), 1);
  const bool copies_nothing = m.root().flag("allowzero") || (given && !contains(*given, 0));
  return copies_nothing ? m.build("Reshape", {&x, m.root().input(1)}, m.root().attributes)
                        : nullptr;
}

/// Whether a Transpose moves only axes of size 1, and so is a reshape.
bool moves_no_element(const Node& transpose) {
  const auto& shape = transpose.input(0)->type.shape;
  if (!shape) return false;
  Ints order = permutation_of(transpose, std::ssize(*shape));
  std::erase_if(order, [&](int64_t axis) { return (*shape)[axis] == 1; });
  return std::ranges::is_sorted(order);
}

/// `x` got leading axes of size 1 to meet `other`, and their `sum` loses them again.
Edge* add_without_reshapes(const Match& m, Edge& x, Edge& other, const Edge& sum) {
  if (!same_shape(x, m.result()) || !sum.type.shape || !other.type.shape) return nullptr;
  const Dims& wide = *sum.type.shape;
  const int64_t extra = rank_of(sum) - rank_of(x);
  const Node& add = *sum.producer;
  if (extra < 0 || std::count(wide.begin(), wide.begin() + extra, 1) < extra ||
      !same_shape(*add.input(add.input(0) == &other ? 1 : 0), sum) ||
      !std::ranges::equal(std::span(wide).subspan(extra), *x.type.shape))
    return nullptr;
  if (rank_of(other) <= rank_of(x)) return m.build("Add", {&x, &other});
  const auto target = reshape_target(
      other.type.shape, {other.type.shape->end() - rank_of(x), other.type.shape->end()});
  if (!target) return nullptr;
  return m.build("Add", {&x, m.build("Reshape", {&other, m.integers(*target, "shape")})});
}

Edge* merge_transposes(const Match& m, const Node& first) {
  const int64_t rank = rank_of(m.result());
  if (rank < 0) return nullptr;
  const Ints order = permuted(permutation_of(first, rank), permutation_of(m.root(), rank));
  if (std::ranges::is_sorted(order)) return first.input(0);
  return m.build("Transpose", {first.input(0)}, {{"perm", order}});
}

Edge* merge_slices(const Match& m, const Node& first) {
  const int64_t rank = rank_of(m.result());
  if (m.root().opset < 10 || rank < 0) return nullptr;
  std::array<Ints, 4> lists;  // starts, ends, axes and steps
  for (const Node* node : {&first, static_cast<const Node*>(&m.root())}) {
    const size_t before = lists[0].size();
    for (size_t i = 0; i < lists.size(); ++i) {
      auto values = integers_of(*node, i + 1);
      if (!values) return nullptr;
      const auto count = static_cast<int64_t>(lists[0].size() - before);
      if (values->empty()) values = i == 2 ? all_axes(count) : Ints(count, 1);
      for (const int64_t value : *values) {
        if (i == 2 && contains(lists[i], normal_axis(value, rank))) return nullptr;
        lists[i].push_back(i == 2 ? normal_axis(value, rank) : value);
      }
    }
  }
  return m.build("Slice",
                 {first.input(0), m.integers(lists[0], "starts"), m.integers(lists[1], "ends"),
                  m.integers(lists[2], "axes"), m.integers(lists[3], "steps")});
}

/// Whether every value of `from` is also one of `to`.
bool widens(DType from, DType to) {
  if (from == DType::Bool) return kNumbers.contains(to);
  if (!kNumbers.contains(from) || !kNumbers.contains(to) || bit_width(from) >= bit_width(to))
    return false;
  if (is_float(from)) return is_float(to);
  return kSigned.contains(to) || (kUnsigned.contains(from) && kUnsigned.contains(to));
}

/// Whether `part` comes from a Concat whose inputs `outer` could take in its place.
bool joins_into(const Edge* part, const Node& outer) {
  const Node* inner = made_by(part, "Concat");
  if (inner == nullptr || outer.op != "Concat" || only_reader(*part) != &outer) return false;
  const int64_t rank = rank_of(outer.output());
  return rank >= 0 &&
         normal_axis(inner->integer("axis"), rank) == normal_axis(outer.integer("axis"), rank);
}

/// A whole tree is merged at its root. Link by link, a chain would copy its inputs again and again.
Edge* merge_concats(const Match& m) {
  const Node& root = m.root();
  if (const Node* reader = only_reader(m.result());
      reader != nullptr && joins_into(&m.result(), *reader))
    return nullptr;
  struct Place {
    const Node* node;
    size_t next_input = 0;
  };
  std::vector<Place> path = {{.node = &root}};
  std::vector<Edge*> parts;
  while (!path.empty()) {
    auto& [node, next_input] = path.back();
    if (next_input == node->inputs().size()) {
      path.pop_back();
      continue;
    }
    Edge* part = node->input(next_input++);
    if (joins_into(part, *node)) {
      path.push_back({.node = part->producer});
    } else {
      parts.push_back(part);
    }
  }
  return parts != root.inputs() ? m.build("Concat", parts, root.attributes) : nullptr;
}

/// A transposed operand becomes Gemm's attribute.
Edge* merge_into_gemm(const Match& m) {
  for (const size_t i : {0, 1}) {
    const Node* transpose = made_by(m.root().input(i), "Transpose");
    if (transpose == nullptr || permutation_of(*transpose, 2) != Ints{1, 0}) continue;
    std::vector<Edge*> inputs = m.root().inputs();
    inputs[i] = transpose->input(0);
    Attributes attributes = m.root().attributes;
    const char* name = i == 0 ? "transA" : "transB";
    attributes.set({name, int64_t{!m.root().flag(name)}});
    return m.build("Gemm", inputs, attributes);
  }
  return nullptr;
}

Rules make_rules() {
  const Pattern x;
  const Pattern y;
  const Pattern z;
  const Pattern transpose = Pattern("Transpose", {x}).shared();
  const Pattern slice = Pattern("Slice", {x}).shared();
  const Pattern lone_transpose("Transpose", {x});
  const Pattern reshape = any_reshape(x, true);
  const Pattern sum = reshape + y;
  const Pattern cast = Pattern("Cast", {x}).shared();
  return {
      {any_reshape(any_reshape(x, true), false),
       [=](const Match& m) { return merge_reshapes(m, *m[x]); }},
      {any_reshape(lone_transpose, false),
       [=](const Match& m) {
         return moves_no_element(m.node(lone_transpose)) ? merge_reshapes(m, *m[x]) : nullptr;
       }},
      {{"Transpose", {reshape}},
       [=](const Match& m) {
         return moves_no_element(m.root()) ? merge_reshapes(m, *m[x]) : nullptr;
       }},
      {any_reshape(sum, false),
       [=](const Match& m) { return add_without_reshapes(m, *m[x], *m[y], *m[sum]); }},
      {{"Transpose", {transpose}},
       [=](const Match& m) { return merge_transposes(m, m.node(transpose)); }},
      {{"Slice", {slice}}, [=](const Match& m) { return merge_slices(m, m.node(slice)); }},
      {{"Cast", {cast}},
       [=](const Match& m) {
         // Text shows the type that it was made from.
         const bool exact = widens(m[x]->type.dtype, m[cast]->type.dtype) &&
                            m.result().type.dtype != DType::String;
         return exact ? m.build("Cast", {m[x]}, m.root().attributes) : nullptr;
       }},
      {{"Where", {Pattern("Not", {x}), y, z}},
       [=](const Match& m) { return m.build("Where", {m[x], m[z], m[y]}); }},
      {{"Concat", {}}, merge_concats},
      {{"Gemm", {}}, merge_into_gemm},
  };
}

}  // namespace

const Rules& chain_rules() {
  static const Rules rules = make_rules();
  return rules;
}

}  // namespace onnxkit
