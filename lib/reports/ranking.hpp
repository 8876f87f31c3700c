#pragma once

#include "core/tensor.hpp"
#include "media/labels.hpp"

namespace onnxkit {

struct Ranked {
  int64_t index;
  double value;
  std::optional<std::string> label;
};

/// Which of an output's values to report, and under what names.
struct Ranking {
  /// 0 ranks nothing.
  int64_t count = 0;
  Labels labels{};

  /// The largest along the last axis that is longer than 1, for each position of the others. The
  /// keys of ZipMap's maps are their labels. Empty for a value that has no numbers.
  std::vector<std::vector<Ranked>> of(const Value& value) const;
};

/// The length of that axis.
int64_t class_count(const Tensor& tensor);

/// Whether it is a sequence of maps with numbers in them, as ZipMap gives.
bool is_zipped(const Value& value);

}  // namespace onnxkit
