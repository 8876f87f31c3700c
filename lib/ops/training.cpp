// One step of an optimiser. Its inputs are the rate, the step count, and then for any number of
// tensors the values, the gradients, and each kind of state.
#include <cmath>

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "ops/choice.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

/// One element: its value, its gradient with the weight decay added, and its state.
using Element = std::array<double, 4>;
using Update = std::function<void(Element&)>;

Operator optimiser(std::string_view name, size_t states,
                   Update (*make_update)(const Node&, double rate, double step)) {
  const size_t kinds = 2 + states;
  const auto infer = [=](Inference& in) {
    const size_t tensors = (in.input_count() - 2) / kinds;
    require(in.input_count() == 2 + tensors * kinds && in.outputs.size() == tensors * (1 + states),
            "its inputs and outputs do not come in whole sets");
    for (size_t i = 0; i < in.outputs.size(); ++i) in.outputs[i].type = in.type(2 + i % tensors);
  };
  const auto evaluate = [=](const Call& call) {
    const size_t tensors = (call.inputs.size() - 2) / kinds;
    const Update update =
        make_update(call.node, to_scalar<double>(call.in(0)), to_scalar<double>(call.in(1)));
    const double decay = call.node.real("norm_coefficient", 0);
    for (size_t t = 0; t < tensors; ++t) {
      std::vector<Tensor> parts;
      for (size_t k = 0; k < kinds; ++k)
        broadcast_into(cast(call.in(2 + k * tensors + t), DType::Float64),
                       parts.emplace_back(DType::Float64, call.out(t).shape()));
      for (int64_t i = 0; i < parts[0].size(); ++i) {
        Element element{};
        for (size_t k = 0; k < kinds; ++k) element[k] = raw<double>(parts[k])[i];
        element[1] += decay * element[0];
        update(element);
        for (size_t k = 0; k < kinds; ++k) raw<double>(parts[k])[i] = element[k];
      }
      for (size_t k = 0; k <= states; ++k)
        cast_into(parts[k == 0 ? 0 : k + 1], call.out(k * tensors + t));
    }
  };
  return {.name = name,
          .inputs = {2 + kinds, kMany},
          .outputs = {1 + states, kMany},
          .types = kFloats,
          .infer = infer,
          .evaluate = evaluate};
}

Update adagrad(const Node& node, double rate, double step) {
  return [rate = rate / (1 + step * node.real("decay_factor", 0)),
          epsilon = node.real("epsilon", 1e-6F)](Element& element) {
    auto& [x, gradient, squares, unused] = element;
    squares += gradient * gradient;
    x -= rate * gradient / (std::sqrt(squares) + epsilon);
  };
}

Update momentum(const Node& node, double rate, double step) {
  const bool looks_ahead = choice<int>(node, "mode", {"standard", "nesterov"}) == 1;
  return [=, alpha = node.real("alpha", 0),
          beta = step > 0 ? node.real("beta", 1) : 1](Element& element) {
    auto& [x, gradient, velocity, unused] = element;
    velocity = alpha * velocity + beta * gradient;
    x -= rate * (looks_ahead ? gradient + alpha * velocity : velocity);
  };
}

Update adam(const Node& node, double rate, double step) {
  const double alpha = node.real("alpha", 0.9F);
  const double beta = node.real("beta", 0.999F);
  if (step > 0) rate *= std::sqrt(1 - std::pow(beta, step)) / (1 - std::pow(alpha, step));
  return [=, epsilon = node.real("epsilon", 1e-6F),
          decay = node.real("norm_coefficient_post", 0)](Element& element) {
    auto& [x, gradient, mean, squares] = element;
    mean = std::lerp(gradient, mean, alpha);
    squares = std::lerp(gradient * gradient, squares, beta);
    x = (1 - decay) * (x - rate * mean / (std::sqrt(squares) + epsilon));
  };
}

}  // namespace

Operators training_operators() {
  return {optimiser("ai.onnx.preview.training::Adagrad", 1, adagrad),
          optimiser("ai.onnx.preview.training::Momentum", 1, momentum),
          optimiser("ai.onnx.preview.training::Adam", 2, adam)};
}

}  // namespace onnxkit
