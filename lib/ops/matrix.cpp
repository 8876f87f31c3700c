#include "ops/matrix.hpp"

#include "core/strided.hpp"
#include "kernels/thread_pool.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

/// The axes in front of the last two.
template <class Sizes>
Sizes batch_of(const Sizes& shape) {
  return {shape.begin(), shape.end() - std::min<int64_t>(std::ssize(shape), 2)};
}

Launch prepare_matmul(const Tensor& a, const Tensor& b, Tensor& y, const Engine& engine) {
  const int64_t k = a.shape().back();
  const int64_t n = b.rank() > 1 ? b.shape().back() : 1;
  // Against a single matrix, a's whole batch is just more rows.
  const Shape a_batch = b.rank() > 2 ? batch_of(a.shape()) : Shape{};
  const int64_t m = split_at(a.shape(), std::ssize(a_batch), a.rank() - 1).size;
  const Shape b_batch = batch_of(b.shape());
  const Shape batch = to_numbers(broadcast(to_dims(a_batch), to_dims(b_batch))).value();
  const Walker walker(batch, {dense_strides(batch), broadcast_strides(a_batch, batch),
                              broadcast_strides(b_batch, batch)});
  // With enough matrices, threads take whole ones, and else parts of each.
  const bool shares =
      engine.kind == Engine::Fastest && walker.size() >= int64_t{3} * engine.pool().size();
  return [=, &a, &b, &y, &pool = shares ? engine.pool() : ThreadPool::serial()] {
    dispatch_numbers(y.dtype(), [&]<class T>() {
      const auto multiply = [&](const Walker::Run& run) {
        for (int64_t i = 0; i < run.length; ++i) {
          const MatrixView<T> left{a.as<T>().data() + run.at(1, i) * m * k, k};
          const MatrixView<T> right{b.as<T>().data() + run.at(2, i) * k * n, n};
          engine.multiply<T>({m, n, k, left, right, y.as<T>().data() + run.at(0, i) * m * n, n});
        }
      };
      pool.split(walker.size(), m * (k + n) + k * n,
                 [&](int64_t first, int64_t last) { walker.walk(first, last, multiply); });
    });
  };
}

}  // namespace

Dims matmul_shape(const Dims& a, const Dims& b) {
  require(!a.empty() && !b.empty() && assume_equal(a.back(), b[batch_of(b).size()]),
          "the shapes {} and {} cannot be multiplied", a, b);
  Dims shape = broadcast(batch_of(a), batch_of(b));
  if (a.size() > 1) shape.push_back(a[a.size() - 2]);
  if (b.size() > 1) shape.push_back(b.back());
  return shape;
}

void matmul_into(const Tensor& a, const Tensor& b, Tensor& y, const Engine& engine) {
  prepare_matmul(a, b, y, engine)();
}

namespace {

void infer_matmul(Inference& in) {
  in.expect_same_type();
  in.set_shape(0, matmul_shape(in.shape(0), in.shape(1)));
}

Dims gemm_operand(const Inference& in, size_t input) {
  Dims shape = in.shape(input);
  const bool is_general = input == 0 && in.node.opset >= 29 && !shape.empty();
  require(shape.size() == 2 || is_general, "it multiplies matrices, not the shape {}", shape);
  if (shape.size() > 1 && in.node.flag(input == 0 ? "transA" : "transB"))
    std::swap(shape.back(), shape[shape.size() - 2]);
  return shape;
}

void infer_gemm(Inference& in) {
  in.expect_same_type();
  if (in.node.opset < 29) in.set_shape(0, unknown_dims(2));
  const Dims shape = matmul_shape(gemm_operand(in, 0), gemm_operand(in, 1));
  in.set_shape(0, shape);
  require(!in.has(2) || std::ranges::equal(broadcast(shape, in.shape(2)), shape, assume_equal),
          "its third input does not broadcast to {}", shape);
}

/// Integers stay exact when the factor is whole.
template <class T>
T scaled(T x, float factor) {
  if constexpr (std::is_integral_v<T>) {
    const auto whole = to_scalar<int64_t>(scalar_of(factor));
    if (static_cast<float>(whole) == factor) return x * whole;
    return to_scalar<T>(scalar_of(static_cast<double>(x) * factor));
  } else {
    return x * factor;
  }
}

void evaluate_gemm(const Call& call) {
  const Shape& shape = call.out().shape();
  const int64_t n = shape.back();
  const int64_t m = call.out().size() / n;
  const int64_t k = call.in(0).size() / m;
  const bool turns_a = call.node.flag("transA") && call.in(0).rank() > 1;
  // A turned matrix is read in place, and so each of several is a product of its own.
  const int64_t rows = turns_a ? call.in(0).shape().back() : m;
  const float alpha = call.node.real("alpha", 1);
  const float beta = call.node.real("beta", 1);
  dispatch_numbers(call.out().dtype(), [&]<class T>() {
    const MatrixView<T> b{raw<T>(call.in(1)), call.in(1).shape()[1]};
    const std::span<T> y = call.out().as<T>();
    for (int64_t first = 0; first < m; first += rows) {
      const MatrixView<T> a{raw<T>(call.in(0)) + first * k, call.in(0).shape().back()};
      call.context.engine.multiply<T>({rows, n, k, turns_a ? a.transposed() : a,
                                       call.node.flag("transB") ? b.transposed() : b,
                                       y.data() + first * n, n});
    }
    if (alpha != 1) std::ranges::transform(y, y.begin(), [&](T x) { return scaled(x, alpha); });
    if (!call.has(2) || beta == 0) return;
    const T* c = call.in(2).as<T>().data();
    const Walker walker(shape,
                        {dense_strides(shape), broadcast_strides(call.in(2).shape(), shape)});
    walker.walk([&](const Walker::Run& run) {
      for (int64_t i = 0; i < run.length; ++i) y[run.at(0, i)] += scaled(c[run.at(1, i)], beta);
    });
  });
}

void infer_grouped_product(Inference& in) {
  in.expect_same_type(0, 2);
  in.expect_type(2, kIndices);
  if (in.dtype(0) != DType::Undefined) in.expect_type(3, {in.dtype(0)});
  in.set_shape(0, unknown_dims(3));
  in.expect_shape(1, unknown_dims(3));
  const Dims& weights = in.shape(1);
  const size_t inner = in.node.flag("transB") ? 2 : 1;
  in.expect_shape(0, {Dim::unknown(), weights[inner]});
  in.expect_shape(2, {in.shape(0)[0], Dim::unknown()});
  in.expect_shape(3, {weights[0], weights[3 - inner]});
  in.set_shape(0, {in.shape(0)[0], in.shape(2)[1], weights[3 - inner]});
}

/// Each group's rows are gathered for one product.
void evaluate_grouped_product(const Call& call) {
  const int64_t k = call.in(0).shape()[1];
  const int64_t picks = call.out().shape()[1];
  const int64_t n = call.out().shape()[2];
  const Ints groups = to_vector<int64_t>(call.in(2));
  std::map<int64_t, Ints> members;
  for (int64_t i = 0; i < std::ssize(groups); ++i) {
    require(groups[i] >= 0 && groups[i] < call.in(1).shape()[0], "there is no group {}", groups[i]);
    members[groups[i]].push_back(i);
  }
  dispatch_floats(call.out().dtype(), [&]<class T>() {
    for (const auto& [group, places] : members) {
      const int64_t m = std::ssize(places);
      std::vector<T> a(m * k);
      std::vector<T> y(m * n);
      for (int64_t i = 0; i < m; ++i)
        std::copy_n(raw<T>(call.in(0)) + places[i] / picks * k, k, a.data() + i * k);
      const MatrixView<T> b{raw<T>(call.in(1)) + group * k * n, call.in(1).shape()[2]};
      call.context.engine.multiply<T>(
          {m, n, k, {a.data(), k}, call.node.flag("transB") ? b.transposed() : b, y.data(), n});
      for (int64_t i = 0; i < m * n; ++i)
        raw<T>(call.out())[places[i / n] * n + i % n] =
            y[i] + (call.has(3) ? raw<T>(call.in(3))[group * n + i % n] : 0);
    }
  });
}

}  // namespace

Operators matrix_operators() {
  constexpr TypeSet kTypes = kFloats | kIndices | TypeSet{DType::UInt32, DType::UInt64};
  return {
      {.name = "MatMul",
       .inputs = {2},
       .types = kTypes,
       .traits = Widens,
       .infer = infer_matmul,
       .macs =
           [](const Inference& in) {
             return product(*in.outputs[0].type.shape) * in.shape(0).back();
           },
       .prepare =
           [](const Call& call) {
             return prepare_matmul(call.in(0), call.in(1), call.out(), call.context.engine);
           }},
      {.name = "Gemm",
       .inputs = {2, 3},
       .types = kTypes,
       .traits = Widens,
       .infer = infer_gemm,
       .evaluate = evaluate_gemm,
       .macs = [](const Inference& in) { return product(in.shape(0)) * gemm_operand(in, 1)[1]; }},
      {.name = "GroupedMatMul",
       .inputs = {3, 4},
       .types = kFloats,
       .traits = Widens,
       .infer = infer_grouped_product,
       .evaluate = evaluate_grouped_product,
       .macs =
           [](const Inference& in) { return product(*in.outputs[0].type.shape) * in.shape(0)[1]; }},
  };
}

}  // namespace onnxkit
