#include "ops/key_table.hpp"

#include <bit>
#include <cmath>

#include "core/cast.hpp"

namespace onnxkit {
namespace {

/// Integers that are equal where the numbers are.
Ints codes_of(const Tensor& numbers) {
  if (!is_float(numbers.dtype())) return to_vector<int64_t>(numbers);
  Ints codes;
  for (const double x : to_vector<double>(numbers))
    codes.push_back(std::isnan(x) ? -1 : std::bit_cast<int64_t>(x == 0 ? 0.0 : x));
  return codes;
}

template <class Table, class Key>
int64_t position_in(const Table& table, const Key& key) {
  const auto found = table.find(key);
  return found != table.end() ? found->second : -1;
}

}  // namespace

KeyTable::KeyTable(const Tensor& keys) : keys_(keys) {
  int64_t count = 0;
  if (keys.dtype() == DType::String) {
    strings_.reserve(keys.size());
    for (const std::string& key : keys_.as<std::string>()) strings_[key] = count++;
  } else {
    numbers_.reserve(keys.size());
    for (const int64_t code : codes_of(keys)) numbers_[code] = count++;
  }
}

Ints KeyTable::positions_of(const Tensor& x) const {
  require((keys_.dtype() == DType::String) == (x.dtype() == DType::String),
          "its keys are {}, but its input is {}", keys_.dtype(), x.dtype());
  if (x.dtype() != DType::String) {
    Ints positions = codes_of(cast(x, keys_.dtype()));
    for (int64_t& code : positions) code = position_in(numbers_, code);
    return positions;
  }
  Ints positions(x.size());
  std::ranges::transform(x.as<std::string>(), positions.begin(),
                         [&](std::string_view text) { return position_in(strings_, text); });
  return positions;
}

}  // namespace onnxkit
