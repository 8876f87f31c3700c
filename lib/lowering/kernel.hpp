// A lowered node has a kernel: a struct of settings, whose members stand for those of an Operator.
//
//     std::string name() const;               what plans and profiles call it
//     void infer(Inference&) const;
//     void evaluate(const Call&) const;       or: Launch prepare(const Call&) const;
//     Dim macs(const Inference&) const;       if it multiplies
//     static constexpr int kTraits;           if it has any
#pragma once

#include "ops/operator.hpp"

namespace onnxkit {

/// `op`, with each member that the kernel has in place of its own.
template <class Kernel>
std::shared_ptr<const Operator> operator_for(Kernel kernel, Operator op) {
  const auto self = std::make_shared<const Kernel>(std::move(kernel));
  op.kernel_name = self->name();
  op.settings = self;
  op.traits = 0;
  op.evaluate = nullptr;
  op.prepare = nullptr;
  op.load = nullptr;
  if constexpr (requires { Kernel::kTraits; }) op.traits = Kernel::kTraits;
  if constexpr (requires(Inference& in) { self->infer(in); })
    op.infer = [self](Inference& in) { self->infer(in); };
  if constexpr (requires(const Call& call) { self->evaluate(call); })
    op.evaluate = [self](const Call& call) { self->evaluate(call); };
  if constexpr (requires(const Call& call) { self->prepare(call); })
    op.prepare = [self](const Call& call) { return self->prepare(call); };
  if constexpr (requires(const Inference& in) { self->macs(in); })
    op.macs = [self](const Inference& in) { return self->macs(in); };
  return std::make_shared<const Operator>(std::move(op));
}

/// Null unless the node has a kernel of this type.
template <class Kernel>
const Kernel* kernel_of(const Node& node) {
  const auto* held =
      node.kernel ? std::any_cast<std::shared_ptr<const Kernel>>(&node.kernel->settings) : nullptr;
  return held != nullptr ? held->get() : nullptr;
}

/// The operator that the node has before it is lowered.
const Operator& plain_operator(const Node& node);

/// The node stays as it is, with its shape rule, but the kernel computes it.
template <class Kernel>
void set_kernel(Node& node, Kernel kernel) {
  node.kernel = operator_for(std::move(kernel), plain_operator(node));
}

Edge& add_lowered_node(const Node& before, std::string label, const std::vector<Edge*>& inputs,
                       std::shared_ptr<const Operator> op);

/// Adds a node in front of `before`. Messages and profiles give the `label` as its operator.
template <class Kernel>
Edge& add_kernel(const Node& before, std::string label, const std::vector<Edge*>& inputs,
                 Kernel kernel) {
  return add_lowered_node(before, std::move(label), inputs,
                          operator_for(std::move(kernel), {.inputs = {0, kMany}}));
}

/// A node that holds only the attributes, for a kernel that outlives the original.
std::shared_ptr<const Node> attributes_of(const Node& node);

/// The data of an input, or null if it is left out.
inline const float* floats_or_null(const Call& call, size_t input) {
  return call.has(input) ? raw<float>(call.in(input)) : nullptr;
}

}  // namespace onnxkit
