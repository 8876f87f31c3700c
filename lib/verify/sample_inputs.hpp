// Seeded inputs, for timing and comparing a model without data.
#pragma once

#include "graph/module.hpp"

namespace onnxkit {

/// Choices for the open input sizes that neither `fixed` nor the `given` values settle. Most models
/// take the first two; the rest are for those that need a size of some particular kind.
std::vector<Sizes> sample_sizes(const Graph& graph, std::span<const NamedValue> given,
                                const Sizes& fixed = {});

/// `given`, and a value for every other input that has no default. Refuses one that it cannot make.
std::vector<NamedValue> sample_inputs(const Graph& graph, std::span<const NamedValue> given,
                                      const Sizes& sizes);

/// "batch=1, sequence=8"
std::string describe(const Sizes& sizes);

}  // namespace onnxkit
