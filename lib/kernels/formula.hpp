// Chains of element-wise operations on float32, in one pass over memory.
#pragma once

#include <vector>

#include "core/strided.hpp"
#include "kernels/thread_pool.hpp"
#include "kernels/unary.hpp"

namespace onnxkit {

/// Operands are numbered with the inputs first, and then each instruction's result.
struct Instruction {
  enum Operation : std::uint8_t { Apply, Add, Sub, Mul, Div, Max, Min, PRelu };

  Operation operation;
  size_t a;
  size_t b = 0;
  /// What Apply applies to `a`.
  Unary unary{};
};

/// The last instruction gives the output.
struct Formula {
  /// Inputs of more than one element; there may be any number of others.
  static constexpr size_t kMaxArrays = Walker::kMaxOperands - 1;
  /// Inputs and instructions together.
  static constexpr size_t kMaxOperands = 32;

  std::vector<Instruction> instructions;

  /// Each input broadcasts to the output, and may be the output itself.
  void run(std::span<const Tensor* const> inputs, Tensor& output, ThreadPool& pool) const;
};

}  // namespace onnxkit
