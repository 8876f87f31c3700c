// Finding softmax(q k' scale + mask) v, in the forms that exporters write.
#include "core/strided.hpp"
#include "kernels/attention.hpp"
#include "lowering/lowering.hpp"
#include "lowering/strided_view.hpp"
#include "ops/axes.hpp"
#include "ops/layout.hpp"

namespace onnxkit {
namespace {

enum Input : std::uint8_t { Q, K, V, Geometry, Keep, Bias };

/// The geometry holds the sizes of the result (batch, heads, queries, value depth), the number of
/// keys and the depth; then for each of q, k and v an offset and four steps.
constexpr size_t kSizes = 6;

struct Settings {
  Attention attention;
  /// The result is written with its axes in this order. There are three if there are no heads.
  Ints order;
};

template <class Sizes>
Sizes with_heads(const Sizes& sizes, size_t rank, int64_t filling) {
  return rank == 3 ? Sizes{sizes[0], filling, sizes[1], sizes[2]} : sizes;
}

template <class Sizes>
Sizes without_heads(Sizes sizes, size_t rank) {
  if (rank == 3) sizes.erase(sizes.begin() + 1);
  return sizes;
}

template <class T>
HeadView<T> head_view(T* data, std::span<const int64_t> steps) {
  return {data, {steps[0], steps[1], steps[2], steps[3]}};
}

Launch prepare_attention(const Settings& settings, const Call& call) {
  const std::span<const int64_t> geometry = call.in(Geometry).as<int64_t>();
  const size_t rank = settings.order.size();
  Attention a = settings.attention;
  std::tie(a.batch, a.heads, a.queries, a.value_depth, a.keys, a.depth) =
      std::tuple(geometry[0], geometry[1], geometry[2], geometry[3], geometry[4], geometry[5]);
  const auto operand = [&](Input input) {
    const auto numbers = geometry.subspan(kSizes + size_t{5} * input);
    return head_view(raw<float>(call.in(input)) + numbers[0], numbers.subspan(1));
  };
  std::tie(a.q, a.k, a.v) = std::tuple(operand(Q), operand(K), operand(V));
  std::swap(a.k.steps[2], a.k.steps[3]);
  const Strides written = dense_strides(call.out().shape());
  Strides steps(rank);
  for (size_t i = 0; i < rank; ++i) steps[settings.order[i]] = written[i];
  a.y = head_view(raw<float>(call.out()), with_heads(steps, rank, 0));
  const auto mask_steps = [&](Input input) {
    return with_heads(
        broadcast_strides(call.in(input).shape(),
                          without_heads(Shape{a.batch, a.heads, a.queries, a.keys}, rank)),
        rank, 0);
  };
  if (call.has(Keep)) a.keep = head_view(raw<bool>(call.in(Keep)), mask_steps(Keep));
  if (call.has(Bias)) a.bias = head_view(raw<float>(call.in(Bias)), mask_steps(Bias));
  return [a, &pool = call.context.engine.pool()] { attend(a, pool); };
}

Operator attention_kernel(const Settings& settings) {
  return {.infer =
              [order = settings.order](Inference& in) {
                const Dims geometry = in.elements(Geometry);
                in.set_shape(0, permuted(without_heads(Dims(geometry.begin(), geometry.begin() + 4),
                                                       order.size()),
                                         order));
              },
          .macs =
              [](const Inference& in) {
                const auto geometry = in.fact(Geometry).constant->load();
                const std::span<const int64_t> g = geometry.as<int64_t>();
                return Dim(g[0] * g[1] * g[2] * g[4] * (g[3] + g[5]));
              },
          .prepare = [=](const Call& call) { return prepare_attention(settings, call); }};
}

struct Form {
  Pattern q, k, v, keep, drop, bias;
  Pattern factor = Pattern::scalar();
  Pattern divisor = Pattern::scalar();
  Pattern masked = Pattern::scalar();
  Pattern scores{"MatMul", {q, k}};
  Pattern scaled = (scores * factor) | (scores / divisor) | scores;
  Pattern kept =
      Pattern("Where", {keep, scaled, masked}) | Pattern("Where", {drop, masked, scaled}) | scaled;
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

Edge* fuse(const Graph& top, const Form& f, const Match& m) {
  const int64_t rank = rank_of(m.result());
  const Node& softmax = m.node(f.softmax);
  if ((rank != 3 && rank != 4) || !same_shape(*m[f.softmax], *m[f.scores]) ||
      rank_of(*m[f.scores]) != rank ||
      normal_axis(softmax.integer("axis", softmax.opset < 13 ? 1 : -1), rank) != rank - 1)
    return nullptr;
  const auto by_rows_or_columns = [](const StridedView& view) {
    return view.strides.back() == 1 || view.strides.rbegin()[1] == 1;
  };
  for (const Pattern& operand : {f.q, f.k, f.v}) {
    if (rank_of(*m[operand]) != rank) return nullptr;
  }
  const auto q = view_of(
      *m[f.q], [](const StridedView& view) { return view.strides.back() == 1 && view.group == 1; });
  auto k = view_of(*m[f.k], by_rows_or_columns);
  auto v = view_of(*m[f.v], [&](const StridedView& view) {
    return by_rows_or_columns(view) && view.scale == 1;
  });
  if (!q || !k || !v) return nullptr;
  if (k->group != v->group)
    std::tie(k, v) = std::pair(StridedView::dense(*m[f.k]), StridedView::dense(*m[f.v]));
  Dims geometry = with_heads(*m.result().type.shape, rank, 1);
  geometry.insert(geometry.end(), {k->shape.back(), q->shape.back()});
  if (v->shape.rbegin()[1] != k->shape.back() || k->shape.rbegin()[1] != q->shape.back())
    return nullptr;
  for (const StridedView& view : {*q, *k, *v}) {
    if (!std::equal(view.shape.begin(), view.shape.end() - 2, m.result().type.shape->begin()))
      return nullptr;
    geometry.push_back(view.offset);
    std::ranges::copy(with_heads(view.strides, rank, 0), std::back_inserter(geometry));
  }
  if (!std::ranges::all_of(geometry, &Dim::is_known)) return nullptr;
  const double scale = q->scale * k->scale * scalar_value(m[f.factor]).value_or(1) /
                       scalar_value(m[f.divisor]).value_or(1);
  const Settings settings{{.group = k->group,
                           .scale = static_cast<float>(scale),
                           .masked = static_cast<float>(scalar_value(m[f.masked]).value_or(0)),
                           .zeroes_nan = m.has(f.guarded)},
                          result_order(m.result())};
  Edge& sizes = add_sizes(top, m.root(), geometry, {DType::Int64, Dims{std::ssize(geometry)}});
  Edge* keep = m.has(f.drop) ? m.build("Not", {m[f.drop]}) : m[f.keep];
  Edge& result =
      add_kernel(m.root(), "Attention", {q->base, k->base, v->base, &sizes, keep, m[f.bias]},
                 attention_kernel(settings));
  if (std::ranges::is_sorted(settings.order)) return &result;
  result.producer->name = m.root().name;
  // This and the Transpose that follows cancel.
  Ints back(rank);
  for (int64_t i = 0; i < rank; ++i) back[settings.order[i]] = i;
  return m.build("Transpose", {&result}, {{"perm", back}});
}

}  // namespace

void fuse_attention(Lowering& lowering) {
  const Form form;
  apply_rules(lowering.top,
              {{form.whole, [&](const Match& m) { return fuse(lowering.top, form, m); }}});
}

}  // namespace onnxkit
