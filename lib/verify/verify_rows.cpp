#include "core/strided.hpp"
#include "core/text.hpp"
#include "verify/run_as_written.hpp"
#include "verify/statistics.hpp"
#include "verify/verifier.hpp"

namespace onnxkit {
namespace {

/// Row `row` along `axis`, `copies` times over.
Tensor row_of(const Tensor& tensor, int64_t axis, int64_t row, int64_t copies) {
  Shape shape = tensor.shape();
  Placement source{dense_strides(shape)};
  source.offset = row * std::exchange(source.strides[axis], 0);
  shape[axis] = copies;
  Tensor result = uninitialized(tensor.dtype(), shape);
  copy_strided(tensor, source, result);
  return result;
}

/// Whether the original's value for one row is that row of the batch's value. Along the one axis
/// that has grown, the batch may be the outer or the inner of two merged axes.
bool is_row(const Value& batched, const Value& single, int64_t row, int64_t rows, int64_t old_rows,
            const Tolerances& tolerances) {
  const auto agrees = [&](const Value& a, const Value& b) {
    return !difference(a, b, tolerance_for(b, tolerances));
  };
  if (!batched.is_tensor() || !single.is_tensor()) return agrees(batched, single);
  const Shape& shape = batched.tensor().shape();
  const Shape& old_shape = single.tensor().shape();
  if (shape == old_shape && agrees(batched, single)) return true;
  for (int64_t axis = 0; shape.size() == old_shape.size() && axis < std::ssize(shape); ++axis) {
    if (shape[axis] * old_rows != old_shape[axis] * rows || shape[axis] % rows != 0) continue;
    const AxisSplit split = split_at(shape, axis);
    const int64_t merged = split.size / rows;
    if (single.tensor().size() != split.outer * merged * old_rows * split.inner) continue;
    for (const auto& [outer, inner] : {std::pair(split.outer, merged * split.inner),
                                       std::pair(split.outer * merged, split.inner)}) {
      if (agrees(row_of(batched.tensor().reshaped({outer, rows, inner}), 1, row, 1),
                 row_of(single.tensor().reshaped({outer, old_rows, inner}), 1, 0, 1)))
        return true;
    }
  }
  return false;
}

}  // namespace

void verify_rows(const Module& original, const Module& rebatched,
                 std::span<const NamedValue> inputs, const Tolerances& tolerances,
                 ThreadPool& pool) {
  const Engine engine{Engine::Fastest, &pool};
  int64_t rows = 0;
  int64_t old_rows = 0;
  const auto inputs_for = [&](int64_t row) {
    std::vector<NamedValue> single(inputs.begin(), inputs.end());
    for (size_t i = 0; i < original.graph->inputs.size(); ++i) {
      const Edge& old_input = *original.graph->inputs[i];
      const auto given = std::ranges::find(single, old_input.name, &NamedValue::name);
      const Dims before = old_input.type.shape.value_or(Dims{});
      if (given == single.end() || before.empty() || !before[0].is_number() ||
          before[0] == rebatched.graph->inputs[i]->type.shape->front())
        continue;
      rows = given->value.tensor().shape()[0];
      old_rows = before[0].number();
      if (row < rows) given->value = row_of(given->value.tensor(), 0, row, old_rows);
    }
    return single;
  };
  inputs_for(0);
  const std::vector<NamedValue> batched =
      run_as_written(rebatched, inputs, engine, {.same_noise = true});
  for (int64_t row = 0; row < rows; ++row) {
    const std::vector<NamedValue> single =
        run_as_written(original, inputs_for(row), engine, {.same_noise = true});
    const auto matches = [&](const NamedValue& a, const NamedValue& b) {
      return is_row(a.value, b.value, row, rows, old_rows, tolerances);
    };
    if (std::ranges::equal(batched, single, matches)) continue;
    std::map<std::string, Value> seen;
    run_as_written(original, inputs_for(row), engine,
                   {.same_noise = true, .observe = [&](const Node& node, auto, auto outputs) {
                      seen[node.output().name] = outputs[0];
                    }});
    run_as_written(
        rebatched, inputs, engine,
        {.same_noise = true, .observe = [&](const Node& node, auto, auto outputs) {
           const auto found = seen.find(node.output().name);
           const bool is_data = outputs[0].is_tensor() && is_float(outputs[0].tensor().dtype());
           require(!is_data || found == seen.end() ||
                       is_row(outputs[0], found->second, row, rows, old_rows, tolerances),
                   "it mixes the rows of a batch, so the batch size cannot change");
         }});
    fail("row {} of the new batch does not give the original's outputs", row);
  }
}

}  // namespace onnxkit
