#include "kernels/formula.hpp"

#include <utility>

#include "kernels/scratch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/formula.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vector-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace onnxkit::HWY_NAMESPACE {
namespace {

/// Rows that lie `row_step` apart. A row is one repeated element unless `step` is 1.
struct Operand {
  const float* data;
  int64_t step, row_step;
};

template <class Function>
HWY_INLINE void map_pairs(Operand a, Operand b, float* y, int64_t length, int64_t rows,
                          const Function& function) {
  for (int64_t row = 0; row < rows;
       ++row, a.data += a.row_step, b.data += b.row_step, y += length) {
    for_each_vector(length, [&](int64_t i, int64_t count) {
      const Vector left = a.step != 0 ? load(a.data + i, count) : splat(*a.data);
      const Vector right = b.step != 0 ? load(b.data + i, count) : splat(*b.data);
      store(function(left, right), y + i, count);
    });
  }
}

void combine(const Instruction& instruction, const float* const* data, const int64_t* steps,
             const int64_t* row_steps, float* y, int64_t length, int64_t rows) {
  const auto operand = [&](size_t i) { return Operand{data[i], steps[i], row_steps[i]}; };
  const Operand a = operand(instruction.a);
  const Operand b =
      operand(instruction.operation == Instruction::Apply ? instruction.a : instruction.b);
  const auto is_flat = [&](Operand x) { return rows == 1 || x.row_step == x.step * length; };
  const bool flat = is_flat(a) && is_flat(b);
  const auto map = [&](const auto& function) {
    map_pairs(a, b, y, flat ? length * rows : length, flat ? 1 : rows, function);
  };
  switch (instruction.operation) {
    case Instruction::Add:
      return map([](Vector u, Vector v) { return u + v; });
    case Instruction::Sub:
      return map([](Vector u, Vector v) { return u - v; });
    case Instruction::Mul:
      return map([](Vector u, Vector v) { return u * v; });
    case Instruction::Div:
      return map([](Vector u, Vector v) { return u / v; });
    case Instruction::Max:
      return map([](Vector u, Vector v) { return larger(u, v); });
    case Instruction::Min:
      return map([](Vector u, Vector v) { return smaller(u, v); });
    case Instruction::PRelu:
      return map([](Vector u, Vector v) { return hn::IfThenElse(u < splat(0), u * v, u); });
    case Instruction::Apply:
      break;
  }
  const bool dense = flat && a.step == 1;
  if (!dense) map([](Vector u, Vector) { return u; });
  instruction.unary.apply(dense ? a.data : y, y, length * rows);
}

}  // namespace
}  // namespace onnxkit::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxkit {

namespace {

HWY_EXPORT(combine);

/// The results of a few instructions stay in the first-level cache together.
constexpr int64_t kBlockSize = 1024;

/// Rows of fewer elements would each take a partial vector, which is slow to store.
constexpr int64_t kShortRow = 8;

/// Writes out what a broadcast leaves implied, so that the block is one long row.
void spell_out(const float* x, int64_t step, int64_t row_step, const Walker::Block& block,
               float* y) {
  const int64_t rows = block.rows;
  const int64_t length = block.length;
  for (int64_t i = 0; i < length; ++i, x += step) {
#pragma GCC unroll 4
    for (int64_t row = 0; row < rows; ++row) y[row * length + i] = x[row * row_step];
  }
}

void run_block(std::span<const Instruction> instructions, std::span<const Tensor* const> inputs,
               float* output, const Walker::Block& block) {
  thread_local Scratch scratch;
  float* spare = scratch.floats(Formula::kMaxOperands * kBlockSize);
  std::array<const float*, Formula::kMaxOperands> data;
  std::array<int64_t, Formula::kMaxOperands> steps;
  std::array<int64_t, Formula::kMaxOperands> row_steps;
  size_t count = 0;
  const auto add = [&](const float* start, int64_t step, int64_t row_step) {
    data[count] = start;
    steps[count] = step;
    row_steps[count++] = row_step;
  };
  size_t k = 0;  // The walker has the output, and then the inputs of more than one element.
  for (const Tensor* input : inputs) {
    if (input->size() == 1) {
      add(raw<float>(*input), 0, 0);
      continue;
    }
    ++k;
    const float* x = raw<float>(*input) + block.offset[k];
    if (block.length >= kShortRow || block.row_step[k] == block.step[k] * block.length) {
      add(x, block.step[k], block.row_step[k]);
      continue;
    }
    spell_out(x, block.step[k], block.row_step[k], block, spare);
    add(std::exchange(spare, spare + kBlockSize), 1, block.length);
  }
  for (const Instruction& instruction : instructions) {
    float* y = &instruction == &instructions.back() ? output + block.offset[0] : spare;
    HWY_DYNAMIC_DISPATCH(combine)(instruction, data.data(), steps.data(), row_steps.data(), y,
                                  block.length, block.rows);
    add(y, 1, block.length);
    spare += kBlockSize;
  }
}

}  // namespace

void Formula::run(std::span<const Tensor* const> inputs, Tensor& output, ThreadPool& pool) const {
  std::array<const Shape*, Walker::kMaxOperands> shapes = {&output.shape()};
  size_t count = 1;
  for (const Tensor* input : inputs) {
    if (input->size() != 1) shapes.at(count++) = &input->shape();
  }
  thread_local Walker reused;
  Walker& walker = reused;  // The other threads must see this one's.
  walker.broadcast(std::span(shapes).first(count));
  pool.split(walker.size(), std::ssize(instructions), [&](int64_t first, int64_t last) {
    walker.walk_blocks(first, last, kBlockSize, [&](const Walker::Block& block) {
      run_block(instructions, inputs, raw<float>(output), block);
    });
  });
}

}  // namespace onnxkit
#endif
