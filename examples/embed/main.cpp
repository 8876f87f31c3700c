// Classifies a digit with the library: embed MODEL
#include <algorithm>
#include <array>
#include <iostream>
#include <onnxkit/session.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  const onnxkit::Session session(onnxkit::Model::load(argv[1]));

  // A vertical stroke, in the program's own memory.
  std::array<float, 64> pixels{};
  for (size_t row = 0; row < 8; ++row) pixels[8 * row + 3] = pixels[8 * row + 4] = 1;
  const onnxkit::TensorOf<float> image({1, 1, 8, 8}, pixels.data());

  const auto outputs = session.run({{"image", image}});
  const auto chances = outputs[0].value.tensor().as<float>();
  std::cout << "This is a " << std::ranges::max_element(chances) - chances.begin() << "\n";
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << "\n";
  return 1;
}
