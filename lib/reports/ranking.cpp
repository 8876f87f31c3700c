#include "reports/ranking.hpp"

#include <cmath>
#include <numeric>

#include "core/cast.hpp"
#include "verify/statistics.hpp"

namespace onnxkit {
namespace {

std::vector<Ranked> largest(std::span<const double> values, int64_t count,
                            const std::vector<std::string>* labels) {
  Ints order(values.size());
  std::iota(order.begin(), order.end(), 0);
  const auto end = order.begin() + std::min(count, std::ssize(order));
  std::ranges::partial_sort(order, end, std::greater{}, [&](int64_t i) {
    return std::pair(std::isnan(values[i]) ? -INFINITY : values[i], -i);
  });
  std::vector<Ranked> best;
  for (const int64_t i : std::span(order.begin(), end))
    best.push_back({i, values[i], labels != nullptr ? std::optional(labels->at(i)) : std::nullopt});
  return best;
}

}  // namespace

int64_t class_count(const Tensor& tensor) {
  // Classifiers often end in axes of size 1.
  const auto last = std::find_if(tensor.shape().rbegin(), tensor.shape().rend(),
                                 [](int64_t size) { return size != 1; });
  return last == tensor.shape().rend() ? 1 : *last;
}

bool is_zipped(const Value& value) {
  const auto* items = std::get_if<Sequence>(&value);
  return items != nullptr && !items->empty() && std::ranges::all_of(*items, [](const Value& item) {
           return std::holds_alternative<Map>(item) && has_statistics(item.map().values.dtype());
         });
}

std::vector<std::vector<Ranked>> Ranking::of(const Value& value) const {
  std::vector<std::vector<Ranked>> rows;
  if (count > 0 && is_zipped(value)) {
    for (const Value& item : value.sequence()) {
      const auto& [keys, values] = item.map();
      const auto spelt = to_vector<std::string>(keys);
      const auto* given = keys.dtype() == DType::String ? nullptr : labels.for_classes(keys.size());
      rows.push_back(largest(to_vector<double>(values), count, given != nullptr ? given : &spelt));
    }
  } else if (count > 0 && value.is_tensor() && has_statistics(value.tensor().dtype())) {
    const std::vector<double> values = to_vector<double>(value.tensor());
    const int64_t length = class_count(value.tensor());
    for (size_t first = 0; first < values.size(); first += length)
      rows.push_back(
          largest(std::span(values).subspan(first, length), count, labels.for_classes(length)));
  }
  return rows;
}

}  // namespace onnxkit
