// A fixture that holds the fused kernels against the plain interpreter, for each instruction set.
#pragma once

#include <random>

#include "core/text.hpp"
#include "ops/interpreter.hpp"
#include "support/models.hpp"
#include "support/running.hpp"
#include "support/simd.hpp"
#include "verify/sample_inputs.hpp"

namespace onnxkit::test {

class AgainstThePlainPath : public EachSimd {
 protected:
  /// The inputs from `weights` on become weights. Returns the kernels that ran.
  [[nodiscard]] static std::string check(const std::string& text, size_t weights,
                                         const Sizes& sizes = {},
                                         std::optional<float> first_element = {}) {
    SCOPED_TRACE(text);
    Module module = parse(text);
    give_weights(module, weights);
    std::vector<NamedValue> inputs = sample_inputs(*module.graph, {}, sizes);
    if (first_element) std::get<Tensor>(inputs[0].value).as<float>()[0] = *first_element;
    std::vector<Value> values;
    for (const NamedValue& input : inputs) values.push_back(input.value);
    const std::vector<Value> expected = interpret(*module.graph, values);
    Executor executor(std::move(module), {.threads = 2, .lowering = {.repeated = true}});
    std::vector<NamedValue> outputs = executor.run(inputs);
    executor.run(inputs, outputs);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_THAT(outputs[i].value, agrees_with(expected[i], {1e-4, 1e-4}));
    return kernels_in(executor.usual_program().plan());
  }

  static Profile profile_of(const std::string& text, size_t weights, const Sizes& sizes = {}) {
    Module module = parse(text);
    give_weights(module, weights);
    const std::vector<NamedValue> inputs = sample_inputs(*module.graph, {}, sizes);
    Profile profile;
    std::vector<NamedValue> outputs;
    Executor(std::move(module), {}).run(inputs, outputs, &profile);
    return profile;
  }

  int pick(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  std::string list(int count, int low, int high) {
    Strings numbers;
    while (std::ssize(numbers) < count) numbers.push_back(std::to_string(pick(low, high)));
    return join(numbers, ",");
  }

 private:
  std::mt19937 random_{7};  // NOLINT(bugprone-random-generator-seed): tests repeat.
};

}  // namespace onnxkit::test
