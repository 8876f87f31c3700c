// Quantising a model within the bounds that were asked for, and finding out what that cost.
#pragma once

#include "graph/module.hpp"
#include "onnxkit/quantize.hpp"
#include "verify/agreement.hpp"
#include "verify/samples.hpp"

namespace onnxkit {

struct Quantised {
  struct LayerError {
    std::string node;
    std::string_view method;
    /// What the layer adds to its own result, relative to the size of that.
    double error;
  };

  Module module;
  std::map<std::string_view, int64_t> layers_by_method{};
  /// The nodes that stay float32 for a bound, and because their values would not fit float16.
  Strings kept{}, overflowing{};

  /// With no real samples, nothing is calibrated and a seeded one is measured on.
  int64_t calibrated = 0, held_out = 0;
  /// These stay empty if there is no sample at all. The worst layer comes first.
  Agreement agreement{};
  std::vector<LayerError> layer_errors{};
  double ms_before = 0, ms_after = 0;
};

/// Every fifth of the samples is held out, and measured on. Refuses if a bound cannot be met.
Quantised quantise(const Module& original, std::vector<Sample> samples,
                   const QuantizeOptions& options);

}  // namespace onnxkit
