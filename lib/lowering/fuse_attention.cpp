// Finding softmax(q k' scale + mask) v, in the forms that exporters write.
#include "core/strided.hpp"
#include "kernels/cached_attention.hpp"
#include "lowering/diagonal_masks.hpp"
#include "lowering/lowering.hpp"
#include "lowering/strided_view.hpp"
#include "ops/axes.hpp"
#include "ops/layout.hpp"
#include "ops/spare_rows.hpp"

namespace onnxkit {
namespace {

enum Input : std::uint8_t { Q, K, V, Geometry, Keep, Bias };

/// The geometry holds the sizes of the result (batch, heads, queries, value depth), the number of
/// keys and the depth; then for each of q, k and v an offset and four steps.
constexpr size_t offset_of(Input operand) { return 6 + size_t{5} * operand; }

template <class Sizes>
Sizes with_heads(const Sizes& sizes, size_t rank, int64_t filling) {
  return rank == 3 ? Sizes{sizes[0], filling, sizes[1], sizes[2]} : sizes;
}

template <class Sizes>
Sizes without_heads(Sizes sizes, size_t rank) {
  if (rank == 3) sizes.erase(sizes.begin() + 1);
  return sizes;
}

FourSteps steps_with_heads(FourSteps steps, size_t rank) {
  if (rank == 3) std::swap(steps[0], steps[1]);
  return steps;
}

struct FusedAttention {
  Attention settings;
  /// The result is written with its axes in this order. There are three if there are no heads.
  Ints order;
  /// Those of k and v that are whole caches.
  Ints caches{};
  /// The masks that are one line for all queries.
  Ints lines{};

  bool is_in_place() const { return !caches.empty() || settings.cap != 0; }

  std::string name() const {
    const std::string suffix = lines.empty() ? "" : "+diagonals";
    if (is_in_place()) return "Attention<in place>" + suffix;
    return (settings.rounds ? "Attention<bf16>" : "Attention") + suffix;
  }

  void infer(Inference& in) const {
    const Dims geometry = in.elements(Geometry);
    const Dims shape(geometry.begin(), geometry.begin() + 4);
    in.set_shape(0, permuted(without_heads(shape, order.size()), order));
  }

  static Dim macs(const Inference& in) {
    const Fact& geometry = in.fact(Geometry);
    const Dims g = geometry.constant ? to_dims(to_vector<int64_t>(geometry.constant->load()))
                                     : geometry.elements.value();
    return g[0] * g[1] * g[2] * g[4] * (g[3] + g[5]);
  }

  template <class T>
  HeadView<const T> mask_of(const Call& call, Input input, int64_t queries) const {
    if (!call.has(input)) return {};
    const T* data = raw<T>(call.in(input));
    if (contains(lines, input)) return {data + queries, {0, 0, -1, 1}};
    return {data, steps_with_heads(broadcast_steps(call.in(input).shape()), order.size())};
  }

  void evaluate(const Call& call) const;
};

void FusedAttention::evaluate(const Call& call) const {
  const auto* geometry = raw<int64_t>(call.in(Geometry));
  const size_t rank = order.size();
  Attention a = settings;
  std::tie(a.batch, a.heads, a.queries, a.value_depth, a.keys, a.depth) =
      std::tuple(geometry[0], geometry[1], geometry[2], geometry[3], geometry[4], geometry[5]);
  const auto operand = [&](Input input) {
    const int64_t* place = geometry + offset_of(input);
    HeadView<const float> view{raw<float>(call.in(input)) + place[0]};
    std::copy_n(place + 1, 4, view.steps.begin());
    // A cache may have spare rows, which lie between its heads.
    if (contains(caches, input))
      std::copy_n(broadcast_steps(call.in(input).shape()).begin(), 2, view.steps.begin());
    return view;
  };
  std::tie(a.q, a.k, a.v) = std::tuple(operand(Q), operand(K), operand(V));
  std::swap(a.k.steps[2], a.k.steps[3]);
  const FourSteps written = broadcast_steps(call.out().shape());
  FourSteps steps{};
  for (size_t i = 0; i < rank; ++i) steps[4 - rank + order[i]] = written[4 - rank + i];
  a.y = {raw<float>(call.out()), steps_with_heads(steps, rank)};
  a.keep = mask_of<bool>(call, Keep, a.queries);
  a.bias = mask_of<float>(call, Bias, a.queries);
  ThreadPool& pool = call.context.engine.pool();
  if (is_in_place() || (is_quicker_in_place(a) && !a.rounds)) return attend_in_place(a, pool);
  attend(a, pool);
}

struct Form {
  Pattern q, k, v, keep, drop, bias;
  Pattern factor = Pattern::scalar();
  Pattern divisor = Pattern::scalar();
  Pattern masked = Pattern::scalar();
  Pattern scores{"MatMul", {q, k}};
  Pattern scaled = (scores * factor) | (scores / divisor) | scores;
  Pattern cap = Pattern::scalar();
  Pattern cap_divisor = Pattern::scalar();
  Pattern capped = (Pattern("Tanh", {(scaled / cap_divisor) | scaled}) * cap) | scaled;
  Pattern kept =
      Pattern("Where", {keep, capped, masked}) | Pattern("Where", {drop, masked, capped}) | capped;
  Pattern softmax{"Softmax", {(kept + bias) | kept}};
  Pattern guarded{"Where", {Pattern("IsNaN", {softmax}), near(0), softmax}};
  Pattern whole{"MatMul", {guarded | softmax, v}};
};

/// The traced view if the kernel can read it, and otherwise the edge as it is.
std::optional<StridedView> view_of(Edge& edge, FunctionRef<bool(const StridedView&)> readable) {
  const auto traced = StridedView::traced(edge);
  return traced && readable(*traced) ? traced : StridedView::dense(edge);
}

/// The order of a Transpose that follows, if the kernel can write in it.
Ints result_order(const Edge& result) {
  const int64_t rank = rank_of(result);
  const Node* next = only_reader(result);
  const Ints order =
      next != nullptr && next->op == "Transpose" ? permutation_of(*next, rank) : all_axes(rank);
  return order.back() == rank - 1 ? order : all_axes(rank);
}

/// Whether the view is all of a cache, whose last two axes it has in this order.
bool is_whole_cache(const StridedView& view, const Ints& order) {
  if (!is_cache(*view.base) || view.shape.size() != 4 || view.offset != 0) return false;
  const StridedView whole = StridedView::dense(*view.base).value();
  const Dims shape = permuted(whole.shape, order);
  const Dims strides = permuted(whole.strides, order);
  for (size_t axis = 0; axis < 4; ++axis) {
    const bool is_repeated = axis < 2 && shape[axis] == 1 && view.strides[axis] == 0;
    if (is_repeated) continue;
    if (view.shape[axis] != shape[axis] * (axis == 1 ? view.group : 1) ||
        (shape[axis] != 1 && view.strides[axis] != strides[axis]))
      return false;
  }
  return true;
}

Edge* decline(const Match& m, std::string_view why) {
  m.root().why_slow = str("it is not fused as attention: {}", why);
  return nullptr;
}

/// Nothing if the two cannot have one shape, or if no guard can tell.
std::optional<std::vector<Condition>> conditions_for_same_shape(const Edge& a, const Edge& b) {
  Assumptions assumptions;
  if (rank_of(a) < 0 || !std::ranges::equal(*a.type.shape, *b.type.shape, assume_equal) ||
      !std::ranges::all_of(assumptions.conditions, &Condition::is_known))
    return std::nullopt;
  // A fixed size that meets an open one is more likely meant to broadcast.
  const auto is_open = [](const Condition& c) {
    return !c.left.is_number() && !c.right.is_number();
  };
  if (!std::ranges::all_of(assumptions.conditions, is_open)) return std::nullopt;
  return assumptions.conditions;
}

Edge* fuse(Lowering& lowering, const Form& f, const Match& m) {
  const int64_t rank = rank_of(m.result());
  const Node& softmax = m.node(f.softmax);
  if (const Obstacle type = wrong_type(m.result())) return decline(m, *type);
  const auto has_rank = [&](const Pattern& operand) { return rank_of(*m[operand]) == rank; };
  if ((rank != 3 && rank != 4) || !has_rank(f.scores) || !has_rank(f.q) || !has_rank(f.k) ||
      !has_rank(f.v))
    return decline(m, "its operands do not all have three axes, or all four");
  const Dims& scores = m[f.scores]->type.shape.value();
  const auto mask_fits = conditions_for_same_shape(*m[f.softmax], *m[f.scores]);
  if (!mask_fits) return decline(m, "a mask may be larger than the scores");
  if (normal_axis(softmax.integer("axis", softmax.opset < 13 ? 1 : -1), rank) != rank - 1)
    return decline(m, "the softmax is not over the keys");
  const auto cap = static_cast<float>(scalar_value(m[f.cap]).value_or(0));
  if (m.has(f.cap) && cap == 0) return decline(m, "its scores are capped at zero");
  const auto by_rows_or_columns = [](const StridedView& view) {
    return view.strides.back() == 1 || view.strides.rbegin()[1] == 1;
  };
  const auto q = view_of(
      *m[f.q], [](const StridedView& view) { return view.strides.back() == 1 && view.group == 1; });
  auto k = view_of(*m[f.k], by_rows_or_columns);
  auto v = view_of(*m[f.v], [&](const StridedView& view) {
    return by_rows_or_columns(view) && view.scale == 1;
  });
  if (!q || !k || !v) return decline(m, "an operand is empty");
  if (k->group != v->group)
    std::tie(k, v) = std::pair(StridedView::dense(*m[f.k]), StridedView::dense(*m[f.v]));
  Dims geometry = with_heads(scores, rank, 1);
  geometry.back() = v->shape.back();
  geometry.insert(geometry.end(), {k->shape.back(), q->shape.back()});
  if (v->shape.rbegin()[1] != k->shape.back() || k->shape.rbegin()[1] != q->shape.back())
    return decline(m, "its operands are not known to agree in length and depth");
  for (const StridedView& view : {*q, *k, *v}) {
    if (!std::equal(view.shape.begin(), view.shape.end() - 2, scores.begin()))
      return decline(m, "its operands are not known to agree in batch and heads");
    geometry.push_back(view.offset);
    std::ranges::copy(with_heads(view.strides, rank, 0), std::back_inserter(geometry));
  }
  Edge* sizes = lowering.sizes(m.root(), geometry, {q->base, k->base, v->base});
  if (sizes == nullptr) return decline(m, "its sizes depend on data in too involved a way");
  for (const Condition& condition : *mask_fits)
    m.root().graph().guards.add({condition, "the fused attention at " + describe(m.root())});
  const double scale = q->scale * k->scale * scalar_value(m[f.factor]).value_or(1) /
                       scalar_value(m[f.divisor]).value_or(1) /
                       scalar_value(m[f.cap_divisor]).value_or(1);
  FusedAttention kernel{
      .settings = {.group = k->group,
                   .scale = static_cast<float>(scale),
                   .cap = cap,
                   .masked = static_cast<float>(scalar_value(m[f.masked]).value_or(0)),
                   .zeroes_nan = m.has(f.guarded),
                   .rounds = lowering.options.bfloat16},
      .order = result_order(m.result())};
  if (is_whole_cache(*k, {0, 1, 3, 2})) kernel.caches.push_back(K);
  if (is_whole_cache(*v, {0, 1, 2, 3})) kernel.caches.push_back(V);

  const auto compact = [&](Input input, Edge* mask) {
    Edge* line = line_of_mask(lowering, m, mask, scores.rbegin()[1], scores.back());
    if (line == nullptr) return mask;
    kernel.lines.push_back(input);
    return line;
  };
  Edge* keep = compact(Keep, m.has(f.drop) ? m.build("Not", {m[f.drop]}) : m[f.keep]);
  Edge* bias = compact(Bias, m[f.bias]);
  Edge& result =
      add_kernel(m.root(), "Attention", {q->base, k->base, v->base, sizes, keep, bias}, kernel);
  allow_spare_rows(*result.producer, kernel.caches);
  if (std::ranges::is_sorted(kernel.order)) return &result;
  result.producer->name = m.root().name;
  // This and the Transpose that follows cancel.
  Ints back(rank);
  for (int64_t i = 0; i < rank; ++i) back[kernel.order[i]] = i;
  return m.build("Transpose", {&result}, {{"perm", back}});
}

}  // namespace

void fuse_attention(Lowering& lowering) {
  const Form form;
  apply_rules(lowering.top,
              {{form.whole, [&](const Match& m) { return fuse(lowering, form, m); }}});
  lowering.for_each_plain_node([](Node& node) {
    if (node.op == "MatMul" && node.why_slow.empty() && made_by(node.input(0), "Softmax") &&
        !node.input(1)->constant)
      decline(Match(node), "the nodes before it have another form, or other readers");
  });
}

}  // namespace onnxkit
