// Classifies a digit with generated code, and needs no ONNX file.
#include <algorithm>
#include <iostream>

#include "digits.hpp"

int main() try {
  onnxkit::TensorOf<float> image({1, 1, 8, 8}, {0});
  for (size_t row = 0; row < 8; ++row)
    image.elements()[8 * row + 3] = image.elements()[8 * row + 4] = 1;

  const Digits::Outputs outputs = Digits().run({.image = image});
  const auto chances = outputs.probabilities.elements();
  std::cout << "This is a " << std::ranges::max_element(chances) - chances.begin() << "\n";
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << "\n";
  return 1;
}
