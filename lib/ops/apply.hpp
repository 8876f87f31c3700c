// Applying an operator to one node. Folding, the interpreter and the runtime all come through here.
#pragma once

#include "ops/operator.hpp"

namespace onnxkit {

/// Checks the node's arity and types, and runs the shape rule. Returns false if an unknown rank cut
/// that short.
bool apply_shape_rule(const Operator& op, Inference& inference);

/// The value of a tensor whose symbolic elements have all become numbers.
std::optional<Tensor> settled_value(const Fact& fact);

/// Evaluates into outputs that are prepared as `Call` describes.
void evaluate_into(const Operator& op, const Call& call);

/// The same, to be launched any number of times while what `call` refers to lives.
Launch prepare(const Operator& op, const Call& call);

/// The shape rule, applied to actual values. An input that is left out is None.
class InferenceOnValues {
 public:
  InferenceOnValues(const Operator& op, const Node& node, Inputs inputs);
  InferenceOnValues(const InferenceOnValues&) = delete;
  InferenceOnValues& operator=(const InferenceOnValues&) = delete;
  ~InferenceOnValues() = default;

  const Inference& operator*() const { return inference_; }
  const Inference* operator->() const { return &inference_; }

 private:
  std::vector<Fact> facts_;
  Inference inference_;
};

/// Infers, allocates and evaluates. The results may share their elements with the inputs.
std::vector<Value> evaluate(const Operator& op, const Node& node, Inputs inputs, Context& context);

}  // namespace onnxkit
