// Having Graphviz place boxes of given sizes.
#pragma once

#include <array>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace onnxkit {

class Layouts {
 public:
  /// Width and height, in pixels.
  using Size = std::array<int, 2>;
  /// From and to.
  using Arrow = std::array<std::size_t, 2>;

  /// Returns the number of the layout. Equal requests, as of repeated blocks, share one.
  std::size_t request(const std::vector<Size>& boxes, const std::vector<Arrow>& arrows);

  /// For each: its `width` and `height`, its `boxes` as centre and size, and its `arrows` as their
  /// two boxes and then the points of Bézier curves. The origin is at the top left.
  nlohmann::ordered_json compute() const;

 private:
  std::map<std::string, std::size_t> numbers_;
};

}  // namespace onnxkit
