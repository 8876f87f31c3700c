#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// Outputs that are the next run's inputs.
class CarriedInputs {
 public:
  /// Each pair is "OUTPUT=INPUT".
  CarriedInputs(const Module& module, const Strings& pairs);

  Strings input_names() const;

  /// Puts the last run's values in. Before the first run, one that is not there gets zeros.
  void fill(std::vector<NamedValue>& inputs) const;
  void keep(std::span<const NamedValue> outputs);

 private:
  struct Pair {
    std::string output;
    const Edge* input;
    /// What inference knows of the output.
    Type result;
    std::optional<Value> value{};
  };

  Tensor zeros_for(const Pair& pair, std::span<const NamedValue> others) const;

  const Graph& graph_;
  std::vector<Pair> pairs_;
};

}  // namespace onnxkit
