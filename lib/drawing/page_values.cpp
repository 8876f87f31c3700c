#include "drawing/page_values.hpp"

#include <cmath>

#include "core/cast.hpp"
#include "drawing/dot_text.hpp"
#include "reports/wording.hpp"
#include "verify/statistics.hpp"

namespace onnxkit {
namespace {

/// Of evenly spaced elements, which are enough for a picture this small.
Ints histogram_of(const Tensor& tensor, const Statistics& s) {
  constexpr int64_t kBins = 32;
  constexpr int64_t kMostSamples = 1 << 14;
  // An odd step does not keep to a few columns.
  const int64_t step = tensor.size() / kMostSamples | 1;
  Tensor samples = uninitialized(tensor.dtype(), {tensor.size() / step});
  for (int64_t i = 0; i < samples.size(); ++i) copy_elements(tensor, i * step, samples, i, 1);
  Ints counts(kBins);
  for (const double x : to_vector<double>(samples)) {
    const double place = (x - s.min) / (s.max - s.min) * kBins;
    if (std::isfinite(place)) ++counts[std::min(static_cast<int64_t>(place), kBins - 1)];
  }
  return counts;
}

void add_figures(const Weight& weight, Json& fields) {
  fields["bytes"] = weight.byte_size();
  if (const std::string value = describe(weight);
      value != str("{}{}", weight.dtype(), weight.shape())) {
    fields["value"] = value;
    return;
  }
  if (!has_statistics(weight.dtype()) || weight.size() == 0) return;
  try {
    const Tensor tensor = weight.load();
    const Statistics s(tensor);
    fields.update({{"min", s.min},
                   {"max", s.max},
                   {"mean", s.mean},
                   {"zeros", static_cast<double>(s.zeros) / static_cast<double>(tensor.size())},
                   {"nonFinite", s.nans + s.infinities},
                   {"histogram", histogram_of(tensor, s)}});
  } catch (const Error& error) {
    fields["problem"] = error.what();
  }
}

}  // namespace

const Weight* stored_weight(const Edge& edge) {
  if (edge.default_value) return &*edge.default_value;
  return edge.constant && (edge.producer == nullptr || edge.producer->op == "Constant")
             ? &*edge.constant
             : nullptr;
}

size_t PageValues::number_of(const Edge& edge) {
  const auto [entry, is_new] = numbers_.try_emplace(&edge, values_.size());
  if (!is_new) return entry->second;
  Json& fields =
      values_.emplace_back(Json{{"name", edge.name},
                                {"type", edge.type == Type{} ? "" : to_string(edge.type)},
                                {"label", edge_label(edge.type)}});
  if (const Weight* weight = stored_weight(edge)) {
    add_figures(*weight, fields);
  } else if (edge.elements) {
    fields["value"] = to_string(*edge.elements);
  }
  return entry->second;
}

Json PageValues::numbers_of(const std::vector<Edge*>& edges) {
  Json numbers = Json::array();
  for (const Edge* edge : edges)
    numbers.push_back(edge == nullptr || (edge->name.empty() && edge->readers.empty())
                          ? -1
                          : static_cast<int64_t>(number_of(*edge)));
  return numbers;
}

}  // namespace onnxkit
