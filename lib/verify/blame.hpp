// Finding the nodes that make a converted model's results differ from the original's.
#pragma once

#include "verify/counterparts.hpp"
#include "verify/probe.hpp"
#include "verify/statistics.hpp"

namespace onnxkit {

/// Errors are distances from the original's values, relative to the size of those.
struct Culprit {
  /// The one that does the work, of the `nodes` that lead from matched tensors to `tensor`.
  const Node* node;
  int64_t nodes;
  const Edge* tensor;
  /// Of the tensor, when those nodes are given the original's values. Infinite if it is not finite.
  double error;
  /// Of the original's outputs, when it goes on from that tensor.
  double output_error;
  DType dtype;
  Statistics actual, expected;

  /// Whether values that are finite in the original are too large for a narrower type.
  bool overflows() const;
};

struct Blame {
  /// The first tensor that is beyond the tolerance, or null.
  const Edge* first_divergence = nullptr;
  std::optional<double> max_abs_there{};
  /// The few whose own errors are largest, in that order, but for those that do no harm.
  std::vector<Culprit> culprits{};

  struct Measured {
    const Node* node;
    /// That of its piece, and that with all it inherits.
    double own_error, error;
  };
  /// Each piece that has any error.
  std::vector<Measured> pieces{};
};

/// The result points into the converted model. Neither model may have unused nodes.
Blame blame(const Probe& original, const Probe& converted, const Counterparts& matches,
            const Tolerances& tolerances);

}  // namespace onnxkit
