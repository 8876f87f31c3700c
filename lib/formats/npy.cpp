#include "formats/npy.hpp"

#include <charconv>

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "core/text.hpp"
#include "core/unicode.hpp"
#include "core/weight.hpp"

namespace onnxkit {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

constexpr auto kCodes =
    std::to_array<std::pair<std::string_view, DType>>({{"f2", DType::Float16},
                                                       {"f4", DType::Float32},
                                                       {"f8", DType::Float64},
                                                       {"i1", DType::Int8},
                                                       {"i2", DType::Int16},
                                                       {"i4", DType::Int32},
                                                       {"i8", DType::Int64},
                                                       {"u1", DType::UInt8},
                                                       {"u2", DType::UInt16},
                                                       {"u4", DType::UInt32},
                                                       {"u8", DType::UInt64},
                                                       {"b1", DType::Bool},
                                                       {"c8", DType::Complex64},
                                                       {"c16", DType::Complex128}});

/// What follows a key of the header's dictionary.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start =
      colon == std::string_view::npos ? colon : header.find_first_not_of(' ', colon + 1);
  require(start != std::string_view::npos, "its header has no {}", key);
  return header.substr(start);
}

int64_t take_number(std::string_view& text) {
  int64_t number = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  require(number >= 0, "its header is damaged");
  text.remove_prefix(end - text.data());
  return number;
}

Shape shape_of(std::string_view text) {
  require(text.starts_with('('), "its header is damaged");
  Shape shape;
  while (true) {
    // Python 2 wrote an L after each number.
    text.remove_prefix(std::min(text.find_first_not_of("(, L"), text.size()));
    if (text.starts_with(')')) return shape;
    shape.push_back(take_number(text));
  }
}

Bytes with_bytes_swapped(const Bytes& bytes, int64_t width) {
  std::string swapped(bytes.view);
  for (auto at = swapped.begin(); swapped.end() - at >= width; at += width)
    std::reverse(at, at + width);
  return Bytes::of(std::move(swapped));
}

/// Each string is padded with zeros to one length, in bytes or in UTF-32.
Tensor read_strings(const Bytes& rest, const Shape& shape, std::string_view code, bool swapped) {
  const bool wide = code.starts_with('U');
  code.remove_prefix(1);
  const int64_t width = checked_multiply(take_number(code), wide ? 4 : 1);
  Bytes data = rest.slice(0, checked_multiply(element_count(shape), std::max<int64_t>(width, 1)));
  if (wide && swapped) data = with_bytes_swapped(data, 4);
  Tensor tensor(DType::String, shape);
  int64_t at = 0;
  for (std::string& text : tensor.as<std::string>()) {
    for (const int64_t end = at + width; at < end; at += wide ? 4 : 1)
      text += wide ? to_utf8(data.read<char32_t>(at)) : std::string(1, data.view[at]);
    text.erase(text.find_last_not_of('\0') + 1);
  }
  return tensor;
}

Tensor read_elements(const Bytes& rest, const Shape& shape, std::string_view descr) {
  require(descr.size() > 2 && (descr[0] == '\'' || descr[0] == '"'),
          "it is a structured array, which has no single element type");
  std::string_view code = descr.substr(1, descr.find(descr[0], 1) - 1);
  const bool swapped = code.starts_with('>');
  code.remove_prefix(std::min(code.find_first_not_of("<>|="), code.size()));
  if (code.starts_with('O'))
    throw Error("it holds pickled Python objects, not an array",
                "save one array with numpy.save, or several with numpy.savez");
  if (code.starts_with('U') || code.starts_with('S'))
    return read_strings(rest, shape, code, swapped);
  const auto* known = std::ranges::find(kCodes, code, &decltype(kCodes)::value_type::first);
  if (known == kCodes.end()) fail("its element type {} is not supported", quote(code));
  const DType dtype = known->second;
  const Bytes data = rest.slice(0, stored_size(dtype, shape));
  return from_stored(
      dtype, shape,
      swapped ? with_bytes_swapped(data, bit_width(dtype) / (kComplex.contains(dtype) ? 16 : 8))
              : data);
}

std::string header_of(const std::string& descr, const Shape& shape) {
  std::string sizes;
  for (const int64_t size : shape) sizes += str("{}, ", size);
  std::string text = str("{{'descr': '{}', 'fortran_order': False, 'shape': ({})}}", descr, sizes);
  text.resize(round_up(std::ssize(text) + 11, 64) - 11, ' ');
  const auto length = static_cast<std::uint16_t>(text.size() + 1);
  return str("{}\x01{}{}{}\n", kMagic, '\0', bytes_of(length), text);
}

std::string write_strings(const Tensor& tensor) {
  std::vector<std::u32string> texts;
  size_t width = 1;
  for (const std::string& text : tensor.as<std::string>())
    width = std::max(width, texts.emplace_back(from_utf8(text)).size());
  std::string file = header_of(str("<U{}", width), tensor.shape());
  for (std::u32string& text : texts) {
    text.resize(width);
    for (const char32_t code : text) file += bytes_of(code);
  }
  return file;
}

}  // namespace

bool is_npy(std::string_view content) { return content.starts_with(kMagic); }

Tensor read_npy(const Bytes& file) {
  const int version = file.read<std::uint8_t>(6);
  require(version >= 1 && version <= 3, "its .npy version {} is not known", version);
  const int64_t start = version == 1 ? 10 : 12;
  const int64_t length = version == 1 ? file.read<std::uint16_t>(8) : file.read<std::uint32_t>(8);
  const std::string_view header = file.slice(start, length).view;
  const bool by_columns = value_of(header, "fortran_order").starts_with("True");
  Shape shape = shape_of(value_of(header, "shape"));
  if (by_columns) std::ranges::reverse(shape);
  const Tensor tensor = read_elements(file.slice(start + length, file.size() - start - length),
                                      shape, value_of(header, "descr"));
  Ints reversed;
  for (int64_t axis = tensor.rank(); axis-- > 0;) reversed.push_back(axis);
  return by_columns ? transposed(tensor, reversed) : tensor;
}

std::string write_npy(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::String) return write_strings(tensor);
  const auto* known = std::ranges::find(kCodes, dtype, &decltype(kCodes)::value_type::second);
  if (known == kCodes.end()) {
    const DType wider = is_float(dtype) ? DType::Float32 : DType::Int8;
    note("NumPy has no {}; writing {}", dtype, wider);
    return write_npy(cast(tensor, wider));
  }
  return header_of(str("{}{}", bit_width(dtype) == 8 ? '|' : '<', known->first), tensor.shape())
      .append(to_stored(tensor).view);
}

}  // namespace onnxkit
