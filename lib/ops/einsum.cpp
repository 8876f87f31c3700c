// Einsum as a chain of batched matrix products, and Det.
#include <cmath>
#include <ranges>

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "core/text.hpp"
#include "kernels/transpose.hpp"
#include "ops/families.hpp"
#include "ops/matrix.hpp"

namespace onnxkit {
namespace {

/// One number per axis: a letter's code, or for the axes of "..." their place from its end,
/// negated.
using Labels = Ints;

bool has(const Labels& labels, int64_t label) { return std::ranges::count(labels, label) > 0; }

/// `dotted` is the number of axes that "..." stands for.
Labels labels_of(std::string_view term, int64_t dotted) {
  Labels labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (term.substr(i).starts_with("...") && term.find('.') == i) {
      for (int64_t k = dotted; k > 0; --k) labels.push_back(-k);
      i += 2;
    } else {
      require(is_identifier(term.substr(i, 1)) && term[i] != '_', "its equation has the term {}",
              quote(term));
      labels.push_back(term[i]);
    }
  }
  return labels;
}

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
  std::map<int64_t, Dim> sizes;

  Equation(const Node& node, const std::vector<Dims>& shapes) {
    std::string text = node.attributes.get<std::string>("equation");
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    std::string_view rest = std::string_view(text).substr(0, arrow);
    require(std::ranges::count(rest, ',') + 1 == std::ssize(shapes),
            "its equation {} does not have {} terms", quote(text), shapes.size());
    std::map<int64_t, int> uses;
    for (const Dims& shape : shapes) {
      const std::string_view term = rest.substr(0, rest.find(','));
      rest.remove_prefix(std::min(term.size() + 1, rest.size()));
      const Labels& labels =
          inputs.emplace_back(labels_of(term, std::ssize(shape) + 3 - std::ssize(term)));
      require(labels.size() == shape.size(), "the term {} does not fit the shape {}", quote(term),
              shape);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        Dim& size = sizes.try_emplace(labels[axis], 1).first->second;
        size = broadcast(size, shape[axis]);
        ++uses[labels[axis]];
      }
    }
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) output.push_back(label);
    }
    if (arrow != std::string::npos)
      output = labels_of(text.substr(arrow + 2),
                         std::ranges::count_if(output, [](int64_t label) { return label < 0; }));
    for (const int64_t label : output)
      require(sizes.contains(label) && std::ranges::count(output, label) == 1,
              "the result of {} is not valid", quote(text));
  }

  Dims shape_of(const Labels& labels) const {
    Dims shape;
    for (const int64_t label : labels) shape.push_back(sizes.at(label));
    return shape;
  }
  int64_t count_of(const Labels& labels) const { return product(shape_of(labels)).number(); }

  /// The labels that are still needed once the operands up to `last` have been multiplied.
  Labels needed_after(size_t last) const {
    Labels needed = output;
    for (const Labels& later : inputs | std::views::drop(last + 1))
      needed.insert(needed.end(), later.begin(), later.end());
    return needed;
  }
};

struct Operand {
  Tensor tensor;
  Labels labels;

  /// With the axes in this order. A label that occurs twice gives the diagonal, and one that is
  /// missing or of size 1 is broadcast.
  Tensor arranged(const Labels& order, const Equation& equation, ThreadPool& pool) const {
    const Shape shape = to_numbers(equation.shape_of(order)).value();
    if (order == labels && shape == tensor.shape()) return tensor;
    const Strides dense = dense_strides(tensor.shape());
    Placement source{Strides(order.size(), 0)};
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      if (tensor.shape()[axis] != 1)
        source.strides[std::ranges::find(order, labels[axis]) - order.begin()] += dense[axis];
    }
    Tensor result = uninitialized(tensor.dtype(), shape);
    BoxCopy(shape, source, {dense_strides(shape)}).run(tensor, result, pool);
    return result;
  }
};

Labels joined(Labels a, const Labels& b, const Labels& c) {
  a.insert(a.end(), b.begin(), b.end());
  a.insert(a.end(), c.begin(), c.end());
  return a;
}

/// The product of the two, summed over every label that is not `kept`.
Operand contract(const Operand& a, const Operand& b, const Labels& kept, const Equation& equation,
                 const Engine& engine) {
  Labels batch;
  Labels rows;
  Labels columns;
  Labels summed;
  for (const auto& entry : equation.sizes) {
    const bool in_a = has(a.labels, entry.first);
    const bool in_b = has(b.labels, entry.first);
    Labels& own = in_a ? rows : columns;
    Labels& group = in_a && in_b ? batch : own;
    if (in_a || in_b) (has(kept, entry.first) ? group : summed).push_back(entry.first);
  }
  const auto stack = [&](const Operand& x, const Labels& down, const Labels& across) {
    return x.arranged(joined(batch, down, across), equation, engine.pool())
        .reshaped({equation.count_of(batch), equation.count_of(down), equation.count_of(across)});
  };
  Tensor y = uninitialized(a.tensor.dtype(), {equation.count_of(batch), equation.count_of(rows),
                                              equation.count_of(columns)});
  matmul_into(stack(a, rows, summed), stack(b, summed, columns), y, engine);
  const Labels labels = joined(batch, rows, columns);
  return {y.reshaped(to_numbers(equation.shape_of(labels)).value()), labels};
}

Equation equation_of(const Inference& in) {
  std::vector<Dims> shapes;
  for (size_t i = 0; i < in.input_count(); ++i) shapes.push_back(in.shape(i));
  return {in.node, shapes};
}

void infer_einsum(Inference& in) {
  in.expect_same_type();
  const Equation equation = equation_of(in);
  in.set_shape(0, equation.shape_of(equation.output));
}

void evaluate_einsum(const Call& call) {
  std::vector<Dims> shapes;
  for (const Value& input : call.inputs) shapes.push_back(to_dims(input.tensor().shape()));
  const Equation equation(call.node, shapes);
  Operand result{call.in(0), equation.inputs[0]};
  // A lone operand is summed by a product with 1.
  for (size_t i = 1; i < std::max<size_t>(shapes.size(), 2); ++i) {
    const Operand next = i < shapes.size() ? Operand{call.in(i), equation.inputs[i]}
                                           : Operand{cast(scalar_of(1.0F), call.in(0).dtype()), {}};
    result = contract(result, next, equation.needed_after(i), equation, call.context.engine);
  }
  cast_into(result.arranged(equation.output, equation, call.context.engine.pool()), call.out());
}

Dim einsum_macs(const Inference& in) {
  const Equation equation = equation_of(in);
  std::set<int64_t> held(equation.inputs[0].begin(), equation.inputs[0].end());
  Dim total = 0;
  for (size_t i = 1; i < equation.inputs.size(); ++i) {
    held.insert(equation.inputs[i].begin(), equation.inputs[i].end());
    total = total + product(equation.shape_of({held.begin(), held.end()}));
    const Labels needed = equation.needed_after(i);
    std::erase_if(held, [&](int64_t label) { return !has(needed, label); });
  }
  return total;
}

void infer_det(Inference& in) {
  const Dims& shape = in.shape(0);
  require(shape.size() >= 2 && assume_equal(shape.back(), shape[shape.size() - 2]),
          "it needs square matrices, not the shape {}", shape);
  in.set_shape(0, {shape.begin(), shape.end() - 2});
}

/// By elimination with partial pivoting.
double determinant(double* a, int64_t n) {
  double result = 1;
  for (int64_t k = 0; k < n && result != 0; ++k) {
    int64_t pivot = k;
    for (int64_t i = k; i < n; ++i)
      pivot = std::abs(a[i * n + k]) > std::abs(a[pivot * n + k]) ? i : pivot;
    if (pivot != k) std::swap_ranges(a + k * n, a + (k + 1) * n, a + pivot * n);
    result *= pivot != k ? -a[k * n + k] : a[k * n + k];
    for (int64_t i = k + 1; i < n; ++i) {
      for (int64_t j = k + 1; j < n; ++j)
        a[i * n + j] -= a[i * n + k] / a[k * n + k] * a[k * n + j];
    }
  }
  return result;
}

void evaluate_det(const Call& call) {
  const int64_t n = call.in(0).shape().back();
  std::vector<double> matrices = to_vector<double>(call.in(0));
  std::vector<double> results(call.out().size());
  for (int64_t i = 0; i < call.out().size(); ++i)
    results[i] = determinant(matrices.data() + i * n * n, n);
  cast_into(vector_of(results), call.out());
}

}  // namespace

Operators einsum_operators() {
  return {
      {.name = "Einsum",
       .inputs = {1, kMany},
       .types = kNumbers,
       .traits = Widens,
       .infer = infer_einsum,
       .evaluate = evaluate_einsum,
       .macs = einsum_macs},
      {.name = "Det", .types = kFloats, .infer = infer_det, .evaluate = evaluate_det},
  };
}

}  // namespace onnxkit
