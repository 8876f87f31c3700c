#pragma once

#include <unordered_map>

#include "graph/graph.hpp"
#include "reports/json.hpp"

namespace onnxkit {

/// The tensors that a page speaks of, each once. Of a weight it keeps only figures.
class PageValues {
 public:
  size_t number_of(const Edge& edge);
  /// -1 for one that is left out.
  Json numbers_of(const std::vector<Edge*>& edges);

  Json take() { return std::move(values_); }

 private:
  std::unordered_map<const Edge*, size_t> numbers_;
  Json values_ = Json::array();
};

/// The weight that the file holds for this value, or null.
const Weight* stored_weight(const Edge& edge);

}  // namespace onnxkit
