// The activation functions that recurrent operators name in their attributes.
#pragma once

#include "graph/graph.hpp"

namespace onnxkit {

struct GateActivation {
  double (*formula)(double x, double alpha, double beta);
  double alpha, beta;

  double operator()(double x) const { return formula(x, alpha, beta); }
};

/// The node's activations, or else `defaults`, for each direction in turn.
std::vector<GateActivation> gate_activations(const Node& node, const Strings& defaults,
                                             int64_t directions);

}  // namespace onnxkit
