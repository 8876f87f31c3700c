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

/// A formula bound to its buffers. The last instruction gives the output.
class Formula {
 public:
  /// Inputs of more than one element; there may be any number of others.
  static constexpr size_t kMaxArrays = Walker::kMaxOperands - 1;
  static constexpr size_t kMaxOperands = 32;

  /// Each input broadcasts to the output.
  Formula(std::vector<Instruction> instructions, const std::vector<Tensor>& inputs, Tensor& output);

  void run(ThreadPool& pool) const;

 private:
  struct Input {
    const float* data;
    /// Its place in the walker, or 0 for a single element.
    size_t operand;
  };

  void run(const Walker::Block& block) const;

  std::vector<Instruction> instructions_;
  std::vector<Input> inputs_;
  float* output_;
  Walker walker_;
};

}  // namespace onnxkit
