// All that is fitted to a model and its samples. Any choice of its layers can then be written.
#pragma once

#include "onnxkit/quantize.hpp"
#include "quantise/methods.hpp"

namespace onnxkit {

class Recipe {
 public:
  /// `module` is as `prepared` gives it, and must outlive this. Ranges are fitted only to samples
  /// that are real; seeded ones serve to find overflows.
  Recipe(const Module& module, const QuantizeOptions& options, std::span<const Sample> samples,
         bool are_real, ThreadPool& pool);

  /// Those that can be quantised, and are not to be kept.
  const std::vector<Layer>& layers() const { return layers_; }
  bool has_ranges() const { return !ranges_.empty(); }
  /// Fits the fixed ranges anew. `caution` is as for a histogram.
  void fit_ranges(double caution);

  struct Result {
    Module module;
    /// The nodes that stay float32 because their values would not fit.
    Strings overflowing;
  };
  /// Quantises the layers that are at these places in `layers()`.
  Result apply(std::span<const size_t> chosen) const;
  /// A model of that one layer, quantised. Its inputs are those of the node that are not constant.
  Module alone(size_t layer) const;

 private:
  void watch(bool are_real);
  void fit_layers(ThreadPool& pool);
  const Activity* input_of(const Layer& layer) const;
  bool is_kept(const Node& node) const;
  Strings rewrite(Module& copy, std::span<const size_t> chosen, std::span<Node* const> nodes) const;

  const Module& module_;
  const QuantizeOptions& options_;
  std::vector<Layer> layers_;
  Activities activities_;
  Ranges ranges_;
};

/// The model in standard operators of an opset that can express the result, simplified, in float32
/// and with a name of its own for each tensor. Refuses one that is quantised already.
Module prepared(Module module, const QuantizeOptions& options);

}  // namespace onnxkit
