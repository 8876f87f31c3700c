// Looking at what an executor does.
#pragma once

#include "runtime/executor.hpp"

namespace onnxkit::test {

/// The kernels of the steps that run each time, such as "Transpose Rows<softmax> If{Neg}{Abs}". A
/// plain step goes by its operator.
std::string kernels_in(const Plan& plan);

/// Seeded float32 inputs of these shapes, in the graph's order.
std::vector<NamedValue> inputs_of(const Graph& graph, const std::vector<Shape>& shapes);

/// The notes and warnings that are sent while it lives.
class Messages {
 public:
  Messages();
  Messages(const Messages&) = delete;
  Messages& operator=(const Messages&) = delete;
  ~Messages();

  Strings lines;
};

}  // namespace onnxkit::test
