#include <cmath>
#include <ranges>

#include "core/strided.hpp"
#include "kernels/scratch.hpp"
#include "kernels/window_runs.hpp"
#include "ops/axes.hpp"
#include "ops/families.hpp"
#include "ops/folding.hpp"
#include "ops/pool_bands.hpp"
#include "ops/window.hpp"

namespace onnxkit {
namespace {

constexpr int64_t kPositionsPerBlock = 1024;

void infer_pool(Inference& in) {
  in.set_dtype(1, DType::Int64);
  const Dims& x = in.shape(0);
  Dims shape = window_output(in.node, spatial_part(x),
                             to_dims(in.node.attributes.get<Ints>("kernel_shape")));
  shape.insert(shape.begin(), {x[0], x[1]});
  in.set_shape(0, shape);
  in.set_shape(1, shape);
}

Window pool_window(const Call& call) {
  return window_of(call.node, std::span(call.in(0).shape()).subspan(2),
                   call.node.integers("kernel_shape"));
}

int64_t column_major(int64_t position, const Window& window) {
  int64_t result = 0;
  for (const WindowAxis& axis : std::views::reverse(window.axes)) {
    result = result * axis.input + position % axis.input;
    position /= axis.input;
  }
  return result;
}

void for_each_plane(const Call& call, const Window& window, FunctionRef<void(int64_t)> visit) {
  const int64_t planes = call.out().size() / window.output_size();
  call.context.engine.pool().split(planes, window.input_size(), [&](int64_t first, int64_t last) {
    for (int64_t plane = first; plane < last; ++plane) visit(plane);
  });
}

void max_pool_with_indices(const Call& call) {
  const Window window = pool_window(call);
  const int64_t input_size = window.input_size();
  const int64_t output_size = window.output_size();
  const int64_t taps = window.taps();
  const bool by_columns = call.node.flag("storage_order");
  int64_t* indices = call.out(1).as<int64_t>().data();
  dispatch<float, double, int64_t, std::uint8_t>(call.in(0).dtype(), [&]<class T>() {
    T* y = call.out().as<T>().data();
    window.for_each_block(kPositionsPerBlock, [&](int64_t first, int64_t count,
                                                  const int64_t* sources) {
      const auto pool_plane = [&](int64_t plane) {
        const T* x = call.in(0).as<T>().data() + plane * input_size;
        for (int64_t i = 0; i < count; ++i) {
          int64_t best = Window::kOutside;
          for (int64_t tap = 0; tap < taps; ++tap) {
            const int64_t at = sources[tap * count + i];
            if (at == Window::kOutside) continue;
            if (best == Window::kOutside || x[at] > x[best] || std::isnan(x[at])) best = at;
          }
          require(best != Window::kOutside, "a window lies wholly in the padding");
          const int64_t target = plane * output_size + first + i;
          y[target] = x[best];
          indices[target] = plane * input_size + (by_columns ? column_major(best, window) : best);
        }
      };
      for_each_plane(call, window, pool_plane);
    });
  });
}

Launch prepare_max_pool(const Call& call) {
  if (call.wants(1)) return [call] { max_pool_with_indices(call); };
  const Window window = pool_window(call);
  require(window.always_meets_input(), "a window lies wholly in the padding");
  return [call, window] {
    dispatch<float, double, int64_t, std::uint8_t>(call.in(0).dtype(), [&]<class T>() {
      for_each_band(call, window, [&](const PoolBand& band) {
        const T* x = raw<T>(call.in(0)) + band.input_start;
        std::copy_n(pool_band(window, band, x, Larger::kNeutral<T>, Larger{}), band.outputs,
                    raw<T>(call.out()) + band.output_start);
      });
    });
  };
}

void infer_global_pool(Inference& in) {
  require(in.rank(0) >= 2, "it needs batch and channel axes, but gets the shape {}", in.shape(0));
  Dims shape = in.shape(0);
  std::fill(shape.begin() + 2, shape.end(), 1);
  in.set_shape(0, shape);
}

/// `reduce` gets the node, the channels as groups, the elements and their number in a channel.
template <class Reduce>
Operator global_pool(std::string_view name, Reduce reduce) {
  const auto evaluate = [=](const Call& call) {
    const AxisSplit split = split_at(call.in(0).shape(), 2, call.in(0).rank());
    const Groups channels({split.outer, split.size}, {1}, call.context.engine.pool());
    dispatch_floats(call.in(0).dtype(), [&]<class T>() {
      cast_into(reduce(call.node, channels, raw<T>(call.in(0)), split.size), call.out());
    });
  };
  return {.name = name,
          .types = kFloats,
          .traits = Widens,
          .infer = infer_global_pool,
          .evaluate = evaluate};
}

double power_of(const Node& node) {
  const double p = node.opset < 2 ? node.real("p", 2) : static_cast<double>(node.integer("p", 2));
  require(p > 0, "p must be positive");
  return p;
}

/// For each window, 1 over the number of its taps that count. With ceil_mode, some lie even beyond
/// the padding.
std::vector<double> shares_of(const Window& window, bool counts_padding) {
  std::vector<double> shares = {1};
  for (WindowAxis axis : window.axes) {
    if (counts_padding) axis.input += std::exchange(axis.pad_begin, 0) + axis.pad_end;
    std::vector<double> counts(axis.output);
    for (const int64_t tap : taps_in_reach(axis)) {
      const WindowRun run = run_of(axis, tap);
      for (int64_t i = 0; i < run.count; ++i) ++counts[run.position + i];
    }
    for (const double outer : std::exchange(shares, {})) {
      for (const double count : counts) shares.push_back(outer / count);
    }
  }
  return shares;
}

/// They are in the thread's working memory, unless they are the elements themselves.
template <class T, class Term>
const auto* terms_of(const T* x, int64_t count, Term term) {
  if constexpr (std::is_same_v<Term, std::identity>) {
    return x;
  } else {
    thread_local Scratch scratch;
    double* terms = scratch.array_of<double>(count).data();
    vectorised([=] { std::transform(x, x + count, terms, term); });
    return terms;
  }
}

/// y = finish(the sum of `term` over a window, its position)
template <class T, class Sum, class Term, class Finish>
void sum_windows_of(const Call& call, const Window& window, Term term, Finish finish) {
  for_each_band(call, window, [&](const PoolBand& band) {
    const auto* terms = terms_of(raw<T>(call.in(0)) + band.input_start, band.inputs, term);
    T* y = raw<T>(call.out()) + band.output_start;
    vectorised([=, sums = pool_band(window, band, terms, Sum{0}, std::plus{})] {
      for (int64_t i = 0; i < band.outputs; ++i) y[i] = finish(sums[i], band.position + i);
    });
  });
}

template <class Term, class Finish>
void sum_windows(const Call& call, const Window& window, Term term, Finish finish) {
  dispatch_floats(call.in(0).dtype(),
                  [&]<class T>() { sum_windows_of<T, double>(call, window, term, finish); });
}

Launch prepare_average_pool(const Call& call) {
  const Window window = pool_window(call);
  const bool counts_padding = call.node.flag("count_include_pad");
  require(counts_padding || window.always_meets_input(), "a window lies wholly in the padding");
  return [call, window, shares = shares_of(window, counts_padding)] {
    const auto mean = [share = shares.data()](double sum, int64_t i) { return sum * share[i]; };
    // As the kernel for channels last does.
    if (call.in(0).dtype() == DType::Float32 && call.context.engine.kind != Engine::Plain)
      return sum_windows_of<float, float>(call, window, std::identity{}, mean);
    sum_windows(call, window, std::identity{}, mean);
  };
}

/// The usual power needs no call of the library.
auto power_term(double p) {
  return [=](double x) { return p == 2 ? x * x : std::pow(std::abs(x), p); };
}
double root_of(double sum, double p) { return p == 2 ? std::sqrt(sum) : std::pow(sum, 1 / p); }

Launch prepare_lp_pool(const Call& call) {
  return [call, window = pool_window(call), p = power_of(call.node)] {
    sum_windows(call, window, power_term(p), [=](double sum, int64_t) { return root_of(sum, p); });
  };
}

Dims unpooled_shape(const Node& node, const Dims& x) {
  Dims shape = transposed_window_output(node, spatial_part(x),
                                        to_dims(node.attributes.get<Ints>("kernel_shape")));
  shape.insert(shape.begin(), {x[0], x[1]});
  return shape;
}

void infer_max_unpool(Inference& in) {
  in.expect_type(1, {DType::Int64});
  in.expect_shape(1, in.shape(0));
  in.expect_shape(2, {in.rank(0)});
  in.set_shape(0, in.has(2) ? in.elements(2) : unpooled_shape(in.node, in.shape(0)));
}

void evaluate_max_unpool(const Call& call) {
  dispatch_width(call.out().dtype(), [&]<class T>() {
    const std::span y(raw<T>(call.out()), call.out().size());
    std::ranges::fill(y, T{});
    const T* x = raw<T>(call.in(0));
    for (const int64_t index : call.in(1).as<int64_t>())
      y[normal_index(index, std::ssize(y))] = *x++;
  });
}

}  // namespace

Operators pooling_operators() {
  return {
      {.name = "MaxPool",
       .outputs = {1, 2},
       .types = kFloats | TypeSet{DType::Int8, DType::UInt8},
       .traits = Widens,
       .unwidened = {DType::UInt8},
       .infer = infer_pool,
       .prepare = prepare_max_pool},
      {.name = "AveragePool",
       .types = kFloats,
       .traits = Widens,
       .infer = infer_pool,
       .prepare = prepare_average_pool},
      {.name = "LpPool",
       .types = kFloats,
       .traits = Widens,
       .infer = infer_pool,
       .prepare = prepare_lp_pool},
      {.name = "MaxUnpool",
       .inputs = {2, 3},
       .types = kFloats,
       .infer = infer_max_unpool,
       .evaluate = evaluate_max_unpool},
      global_pool("GlobalAveragePool",
                  [](const Node&, const Groups& channels, const auto* x, int64_t count) {
                    Tensor sums = channels.sums(x, std::identity{});
                    for (double& sum : sums.as<double>()) sum /= static_cast<double>(count);
                    return sums;
                  }),
      global_pool("GlobalMaxPool", [](const Node&, const Groups& channels, const auto* x,
                                      int64_t) { return channels.extremes(x, Larger{}); }),
      global_pool("GlobalLpPool",
                  [](const Node& node, const Groups& channels, const auto* x, int64_t) {
                    const double p = power_of(node);
                    Tensor sums = channels.sums(x, power_term(p));
                    for (double& sum : sums.as<double>()) sum = root_of(sum, p);
                    return sums;
                  }),
  };
}

}  // namespace onnxkit
