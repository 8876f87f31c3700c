#pragma once

#include <string_view>

namespace onnxkit {

/// The rows that the indices of an IQ format pick. Each letter is an element: a digit that counts
/// through the format's few magnitudes.
struct Codebook {
  int width;
  std::string_view rows;

  int digit(int row, int column) const { return rows[row * width + column] - '0'; }
};

extern const Codebook kIq1S, kIq2Xxs, kIq2Xs, kIq2S, kIq3Xxs, kIq3S;

}  // namespace onnxkit
