#include "core/cast.hpp"

#include <charconv>
#include <cmath>
#include <limits>

#include "core/halves.hpp"
#include "core/text.hpp"
#include "core/vectorised.hpp"

namespace onnxkit {
namespace {

template <class Work>
void dispatch_native(DType dtype, const Work& work) {
  if (dtype == DType::Int4 || dtype == DType::Int2) dtype = DType::Int8;
  if (dtype == DType::UInt4 || dtype == DType::UInt2) dtype = DType::UInt8;
  dispatch<float, double, bool, std::int8_t, std::int16_t, std::int32_t, int64_t, std::uint8_t,
           std::uint16_t, std::uint32_t, std::uint64_t>(dtype, work);
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<To, bool>) {
    return value != From{};
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    // C++ leaves a float outside the integer's range undefined.
    using Wide = std::conditional_t<std::is_same_v<To, std::uint64_t>, To, int64_t>;
    if (std::isnan(value)) return 0;
    if (value >= static_cast<From>(std::numeric_limits<Wide>::max())) {
      return std::numeric_limits<To>::max();
    }
    if (value <= -0x1p63) return std::numeric_limits<To>::min();
    return value < 0 ? static_cast<To>(static_cast<int64_t>(value))
                     : static_cast<To>(static_cast<Wide>(value));
  } else {
    return static_cast<To>(value);
  }
}

template <class From, class To>
void convert_all(const From* from, To* to, int64_t count) {
  // The compiler has vectors of bytes, but none of bools.
  using Source = std::conditional_t<std::is_same_v<From, bool>, std::uint8_t, From>;
  vectorised([=, x = reinterpret_cast<const Source*>(from)] {
    if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                  !std::is_same_v<To, bool>) {
      // Vectors convert only what fits 32 bits, which nearly every block does.
      constexpr int64_t kBlock = 1024;
      for (int64_t first = 0; first < count; first += kBlock) {
        const int64_t last = std::min(first + kBlock, count);
        int small = 0;
        for (int64_t i = first; i < last; ++i) small += std::abs(x[i]) < From{0x1p31} ? 1 : 0;
        if (small == last - first) {
          for (int64_t i = first; i < last; ++i) to[i] = static_cast<To>(static_cast<int>(x[i]));
        } else {
          std::transform(x + first, x + last, to + first, convert<To, From>);
        }
      }
    } else {
      for (int64_t i = 0; i < count; ++i) to[i] = convert<To>(x[i]);
    }
  });
}

void wrap_tiny_integers(Tensor& tensor) {
  const int spare_bits = 8 - bit_width(tensor.dtype());
  const bool is_signed = tensor.dtype() == DType::Int4 || tensor.dtype() == DType::Int2;
  for (std::uint8_t& element : std::span(raw<std::uint8_t>(tensor), tensor.size())) {
    const auto top = static_cast<std::uint8_t>(element << spare_bits);
    element = is_signed ? static_cast<std::int8_t>(top) >> spare_bits : top >> spare_bits;
  }
}

void decode(const Tensor& from, std::span<float> to) {
  if (is_half(from.dtype()))
    return decode_halves(from.dtype(), {raw<std::uint16_t>(from), to.size()}, to.data());
  const std::span<const float> values = narrow_float_values(from.dtype());
  for (size_t i = 0; i < to.size(); ++i) to[i] = values[raw<std::uint8_t>(from)[i]];
}

template <class From>
void encode(std::span<const From> from, Tensor& to, Narrowing narrowing) {
  if (is_half(to.dtype())) return encode_halves(to.dtype(), from, raw<std::uint16_t>(to));
  for (size_t i = 0; i < from.size(); ++i)
    raw<std::uint8_t>(to)[i] = encode_narrow_float(from[i], to.dtype(), narrowing);
}

template <class T>
T parse(const std::string& text) {
  const char* first = text.data() + (text.starts_with('+') ? 1 : 0);
  const char* last = text.data() + text.size();
  T number{};
  if (const auto [end, error] = std::from_chars(first, last, number);
      error == std::errc{} && end == last) {
    return number;
  }
  if constexpr (std::is_integral_v<T>) return convert<T>(parse<double>(text));
  fail("the string {} is not a number", quote(text));
}

template <class T>
std::string print(T number) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(number)) return "NaN";
    if (std::isinf(number)) return number < 0 ? "-INF" : "INF";
  }
  return str("{}", number);
}

void parse_into(const Tensor& from, Tensor& to, Narrowing narrowing) {
  Tensor numbers(is_integer(to.dtype()) ? widened(to.dtype()) : DType::Float64, from.shape());
  dispatch<double, int64_t, std::uint64_t>(numbers.dtype(), [&]<class T>() {
    std::ranges::transform(from.as<std::string>(), numbers.as<T>().begin(), parse<T>);
  });
  cast_into(numbers, to, narrowing);
}

void print_into(const Tensor& from, Tensor& to) {
  const Tensor numbers =
      cast(from, from.dtype() == DType::Bool ? DType::Int64 : widened(from.dtype()));
  dispatch_numbers(numbers.dtype(), [&]<class T>() {
    std::ranges::transform(numbers.as<T>(), to.as<std::string>().begin(), print<T>);
  });
}

}  // namespace

void cast_into(const Tensor& from, Tensor& to, Narrowing narrowing) {
  require(from.size() == to.size(), "{} cannot be cast to {}", from, to);
  if (from.dtype() == to.dtype()) {
    copy_elements(from, 0, to, 0, from.size());
  } else if (from.dtype() == DType::String) {
    parse_into(from, to, narrowing);
  } else if (to.dtype() == DType::String) {
    print_into(from, to);
  } else if (kNarrowFloats.contains(from.dtype())) {
    if (to.dtype() == DType::Float32) {
      decode(from, to.as<float>());
    } else {
      cast_into(cast(from, DType::Float32), to, narrowing);
    }
  } else if (kNarrowFloats.contains(to.dtype())) {
    const Tensor wide = from.dtype() == DType::Float32 ? from : cast(from, DType::Float64);
    dispatch_floats(wide.dtype(), [&]<class T>() { encode(wide.as<T>(), to, narrowing); });
  } else {
    dispatch_native(from.dtype(), [&]<class From>() {
      dispatch_native(to.dtype(),
                      [&]<class To>() { convert_all(raw<From>(from), raw<To>(to), from.size()); });
    });
    if (kTinyIntegers.contains(to.dtype())) wrap_tiny_integers(to);
  }
}

Tensor cast(const Tensor& from, DType dtype, Narrowing narrowing) {
  if (from.dtype() == dtype) return from;
  Tensor to = uninitialized(dtype, from.shape());
  cast_into(from, to, narrowing);
  return to;
}

}  // namespace onnxkit
