// Transposes that need not be made, or not one by one.
#include <ranges>

#include "core/strided.hpp"
#include "lowering/lowering.hpp"
#include "lowering/strided_view.hpp"
#include "ops/copies.hpp"
#include "ops/layout.hpp"
#include "ops/table.hpp"

namespace onnxkit {
namespace {

/// Whether some node copies the elements on their way from `base` to `edge`.
bool is_copy_of(const Edge* edge, const Edge* base) {
  while (edge != base && find_operator(*edge->producer)->is(View)) edge = edge->producer->input(0);
  return edge != base;
}

bool has_order_of_base(const StridedView& view) {
  Dim stride = 1;
  for (size_t axis = view.shape.size(); axis-- > 0; stride = stride * view.shape[axis]) {
    if (view.shape[axis] != 1 && view.strides[axis] != stride) return false;
  }
  return view.offset == 0 && stride == product(*view.base->type.shape);
}

/// The second input of both has the result's shape, its strides in the first, and its offset there.
struct Regrouped {
  static constexpr int kTraits = View;
  int64_t rank;

  static std::string name() { return "View"; }
  void infer(Inference& in) const {
    const Dims geometry = in.elements(1);
    in.set_shape(0, {geometry.begin(), geometry.begin() + rank});
  }
};

struct StridedCopy : Regrouped {
  static constexpr int kTraits = 0;

  static std::string name() { return "StridedCopy"; }
  Launch prepare(const Call& call) const {
    const Ints geometry = call.integers(1);
    return prepare_pick(call, {.strides = {geometry.begin() + rank, geometry.end() - 1},
                               .offset = geometry.back()});
  }
};

/// A Transpose that moves only axes of size 1 moves no element.
struct IdleTranspose {
  static constexpr int kTraits = View;
  Ints order;

  static std::string name() { return "View"; }
  void infer(Inference& in) const { in.set_shape(0, permuted(in.shape(0), order)); }
};

/// Lets a Transpose read straight from where a series of rearrangements began.
void collapse(Lowering& lowering, Node& transpose) {
  const auto view = StridedView::traced(transpose.output());
  if (!view || view->base == &transpose.output() || view->scale != 1 || view->group != 1 ||
      !is_copy_of(transpose.input(0), view->base))
    return;
  Dims geometry = view->shape;
  geometry.insert(geometry.end(), view->strides.begin(), view->strides.end());
  geometry.push_back(view->offset);
  Edge* sizes = lowering.sizes(transpose, geometry, {view->base});
  if (sizes == nullptr) return;
  const Regrouped regrouped{.rank = std::ssize(view->shape)};
  const std::vector inputs = {view->base, sizes};
  replace_node(transpose, has_order_of_base(*view)
                              ? add_kernel(transpose, "Rearrange", inputs, regrouped)
                              : add_kernel(transpose, "Rearrange", inputs, StridedCopy{regrouped}));
}

Edge* transpose_as_view(const Match& m) {
  Edge& x = *m.root().input(0);
  if (rank_of(x) < 0) return nullptr;
  const Ints order = permutation_of(m.root(), rank_of(x));
  Ints moved = order;
  std::erase_if(moved, [&](int64_t axis) { return (*x.type.shape)[axis] == 1; });
  if (!std::ranges::is_sorted(moved)) return nullptr;
  return &add_kernel(m.root(), "Reshape", {&x}, IdleTranspose{order});
}

}  // namespace

void collapse_transposes(Lowering& lowering) {
  std::vector<const Edge*> results;
  lowering.for_each_plain_node([&](Node& node) {
    if (node.op == "Transpose") results.push_back(&node.output());
  });
  // Last to first, so that each takes in all that it can.
  for (const Edge* result : std::views::reverse(results)) {
    if (result->producer != nullptr) collapse(lowering, *result->producer);
  }
}

void drop_idle_transposes(Lowering& lowering) {
  apply_rules(lowering.top, {{{"Transpose", {}}, transpose_as_view}});
}

}  // namespace onnxkit
