#include "media/tables/cells.hpp"

#include <charconv>
#include <cmath>

#include "core/cast.hpp"
#include "core/strided.hpp"
#include "core/text.hpp"
#include "core/unicode.hpp"
#include "media/tables/csv.hpp"

namespace onnxkit {
namespace {

constexpr std::string_view kDigits = "0123456789";

template <class T>
std::optional<T> parse(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

std::optional<double> parse_real(std::string_view text) {
  if (const auto number = parse<double>(text)) return number;
  const std::string word = lower_case(std::string(text));
  if (word == "true" || word == "false") return word == "true";
  return std::nullopt;
}

/// As a whole number is written with `mark` between its thousands.
bool is_grouped(std::string_view text, char mark) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  const size_t first = text.find(mark);
  if (first == 0 || first > 3 || text[0] == '0' || (text.size() - first) % 4 != 0) return false;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_mark_due = i >= first && (i - first) % 4 == 0;
    if (is_mark_due ? text[i] != mark : kDigits.find(text[i]) == std::string_view::npos)
      return false;
  }
  return true;
}

char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

bool holds(DType dtype, int64_t number) {
  if (dtype == DType::Bool) return number == 0 || number == 1;
  const int bits = bit_width(dtype);
  const bool is_unsigned = (kUnsigned | TypeSet{DType::UInt4, DType::UInt2}).contains(dtype);
  if (is_unsigned) return number >= 0 && (bits == 64 || number >> bits == 0);
  return number >> (bits - 1) == 0 || number >> (bits - 1) == -1;
}

bool overflows(DType dtype, double number) {
  const double largest =
      dtype == DType::Float16 ? 65519 : std::numeric_limits<float>::max() * (1 + 1e-8);
  return dtype != DType::Float64 && std::isfinite(number) && std::abs(number) > largest;
}

std::string quote_start(std::string_view text) {
  constexpr size_t kLongest = 40;
  return text.size() > kLongest ? quote(text.substr(0, kLongest)) + "..." : quote(text);
}

}  // namespace

bool is_plain_number(std::string_view text) {
  const auto number = parse<double>(text);
  return number && std::isfinite(*number);
}

bool looks_numeric(std::string_view text) {
  return std::ranges::any_of(std::array{'.', ','}, [&](char mark) {
    const auto plain = with_decimal_point(text, mark);
    return plain && parse_real(*plain);
  });
}

bool is_gap(std::string_view text) {
  return text.empty() || text == "NA" || text == "N/A" || text == "#N/A" || text == "NULL";
}

std::optional<char> decimal_mark_of(std::string_view text) {
  const size_t last = text.find_last_of(".,");
  if (last == std::string_view::npos || !looks_numeric(text)) return std::nullopt;
  const char mark = text[last];
  if (!is_grouped(text, mark)) return mark;
  return text.find(mark) < last ? std::optional(other_mark(mark)) : std::nullopt;
}

std::optional<std::string> with_decimal_point(std::string_view text, char mark) {
  const std::string_view whole = text.substr(0, text.find(mark));
  if (text.find(other_mark(mark), whole.size()) != std::string_view::npos) return std::nullopt;
  std::string plain(text);
  if (std::erase(plain, other_mark(mark)) > 0 && !is_grouped(whole, other_mark(mark)))
    return std::nullopt;
  std::ranges::replace(plain, mark, '.');
  return plain;
}

Cells::Cells(DType dtype) : dtype_(dtype == DType::Undefined ? DType::Float32 : dtype) {
  require(!kComplex.contains(dtype), "{} values cannot be given as text", dtype);
}

void Cells::add(std::string_view text) {
  if (dtype_ == DType::String) {
    if (!is_utf8(text)) throw Error(quote_start(text) + " is not UTF-8", "save the file as UTF-8");
    strings_.emplace_back(text);
    return;
  }
  std::optional<int64_t> integer = is_float(dtype_) ? std::nullopt : parse<int64_t>(text);
  const std::optional<double> real = parse_real(text);
  if (!real) fail("{} is not a number", quote_start(text));
  if (is_float(dtype_) && !overflows(dtype_, *real)) return reals_.push_back(*real);
  // A spreadsheet may write 3 as 3.0. Beyond 2^53 that would not be exact.
  if (!integer && *real == std::trunc(*real) && std::abs(*real) < 0x1p53)
    integer = static_cast<int64_t>(*real);
  if (is_float(dtype_) || !integer || !holds(dtype_, *integer))
    fail("{} does not fit {}", quote_start(text), dtype_);
  integers_.push_back(*integer);
}

Tensor Cells::take() {
  if (dtype_ == DType::String) return vector_of(std::exchange(strings_, {}));
  if (is_float(dtype_)) return cast(vector_of(std::exchange(reals_, {})), dtype_);
  return cast(vector_of(std::exchange(integers_, {})), dtype_);
}

std::optional<Shape> shape_holding(int64_t count, std::span<const Dim> dims) {
  Shape shape;
  std::optional<size_t> open;
  for (const Dim& size : dims) {
    if (!size.is_number()) open = shape.size();
    shape.push_back(size.is_number() ? size.number() : 1);
  }
  if (open && element_count(shape) > 0) shape[*open] = count / element_count(shape);
  return element_count(shape) == count ? std::optional(shape) : std::nullopt;
}

Tensor typed_values(std::string_view text, const Type& wanted) {
  require(wanted.is_tensor(), "{} cannot be typed in", wanted);
  const auto fixed = wanted.static_shape();
  const bool is_text = wanted.dtype == DType::String;
  if (!is_text && text.starts_with('[') && text.ends_with(']'))
    text = text.substr(1, text.size() - 2);
  Cells cells(wanted.dtype);
  if (is_text && fixed && element_count(*fixed) == 1) {
    cells.add(text);
  } else {
    for (CsvRows rows(text, ','); rows.next();) {
      for (const std::string& cell : rows.cells()) cells.add(cell);
    }
  }
  const Tensor values = cells.take();
  if (!wanted.shape) return values.size() == 1 ? values.reshaped({}) : values;
  if (const auto shape = shape_holding(values.size(), *wanted.shape))
    return values.reshaped(*shape);
  require(fixed && values.size() == 1, "{} cannot fill {}", plural(values.size(), "value"), wanted);
  Tensor filled = uninitialized(values.dtype(), *fixed);
  broadcast_into(values.reshaped({}), filled);
  return filled;
}

}  // namespace onnxkit
