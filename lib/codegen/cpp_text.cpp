#include "codegen/cpp_text.hpp"

#include <cmath>

#include "core/cast.hpp"
#include "core/text.hpp"

namespace onnxkit {
namespace {

constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char char8_t "
    "char16_t char32_t"
    " class co_await co_return co_yield compl concept const const_cast consteval constexpr "
    "constinit continue"
    " contract_assert decltype default delete do double dynamic_cast else enum errno explicit "
    "export extern false float"
    " for friend g goto i386 if inline int linux long main math_errhandling mutable namespace new "
    "noexcept not not_eq nullptr onnxkit"
    " operator or or_eq private protected public register reinterpret_cast requires return "
    "sched_priority short signed sizeof"
    " static static_assert static_cast std stderr stdin stdout struct switch template this "
    "thread_local throw"
    " true try typedef typeid typename typeof union unix unsigned using virtual void volatile "
    "wchar_t while xor xor_eq ";

}  // namespace

std::string Identifiers::fresh(std::string_view wanted) {
  // Lower case keeps clear of nearly all macros.
  std::string stem;
  for (const char c : lower_case(std::string(wanted.substr(0, 60)))) {
    const bool is_plain = c != '_' && is_identifier(std::string{'_', c});
    if (is_plain) {
      stem += c;
    } else if (!stem.empty() && !stem.ends_with('_')) {
      stem += '_';
    }
  }
  if (stem.ends_with('_')) stem.pop_back();
  if (!is_identifier(stem)) stem = stem.empty() ? "value" : "value_" + stem;
  if (kReserved.find(" " + stem + " ") != std::string_view::npos) stem += "_value";
  std::string name = stem;
  for (int& suffix = last_suffix_.try_emplace(stem, 1).first->second; !taken_.insert(name).second;)
    name = str("{}_{}", stem, ++suffix);
  return name;
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '?') literal += '\\';
    literal +=
        c >= ' ' && c <= '~' ? std::string(1, c) : str("\\{:03o}", static_cast<unsigned char>(c));
  }
  literal += '"';
  if (text.find('\0') == std::string_view::npos) return literal;
  return str("std::string({}, {})", literal, text.size());
}

std::string float_literal(float number) {
  if (std::isnan(number)) return "NAN";
  if (std::isinf(number)) return number < 0 ? "-INFINITY" : "INFINITY";
  const std::string digits = str("{}", number);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0F" : "F");
}

std::string dtype_literal(DType dtype) {
  constexpr std::array<std::string_view, kDTypeCount> kNames = {
      "Undefined",      "Float32",    "UInt8",          "Int8",       "UInt16",    "Int16",
      "Int32",          "Int64",      "String",         "Bool",       "Float16",   "Float64",
      "UInt32",         "UInt64",     "Complex64",      "Complex128", "BFloat16",  "Float8E4M3FN",
      "Float8E4M3FNUZ", "Float8E5M2", "Float8E5M2FNUZ", "UInt4",      "Int4",      "Float4E2M1",
      "Float8E8M0",     "UInt2",      "Int2",           "Float6E2M3", "Float6E3M2"};
  return str("DType::{}", kNames.at(static_cast<size_t>(dtype)));
}

std::optional<std::string> element_type(DType dtype) {
  static const std::map<DType, std::string> others = {{DType::Float32, "float"},
                                                      {DType::Float64, "double"},
                                                      {DType::Bool, "bool"},
                                                      {DType::String, "std::string"}};
  if (kIntegers.contains(dtype)) return str("std::{}_t", dtype);
  return others.contains(dtype) ? std::optional(others.at(dtype)) : std::nullopt;
}

std::optional<Strings> element_literals(const Weight& weight) {
  const DType dtype = weight.dtype();
  const bool is_short = weight.size() > 0 && weight.size() <= (dtype == DType::Float32 ? 4 : 10);
  if (!is_short || !(kSigned | kBool | TypeSet{DType::Float32, DType::UInt8}).contains(dtype))
    return std::nullopt;
  Strings literals;
  if (dtype == DType::Float32) {
    for (const float x : to_vector<float>(weight.load())) literals.push_back(float_literal(x));
    return literals;
  }
  for (const int64_t x : to_vector<int64_t>(weight.load())) {
    std::string& literal = literals.emplace_back(std::to_string(x));
    if (x == INT64_MIN || x == INT64_MAX) literal = x < 0 ? "INT64_MIN" : "INT64_MAX";
    if (dtype == DType::Bool) literal = x != 0 ? "true" : "false";
  }
  return literals;
}

std::string braced(const Strings& items) { return "{" + join(items, ", ") + "}"; }

std::string wrapped(const std::string& code, const std::string& indent) {
  constexpr size_t kWidth = 100;
  Strings pieces(1);
  bool quoted = false;
  int depth = 0;
  for (size_t i = 0; i < code.size(); ++i) {
    pieces.back() += code[i];
    if (code[i] == '\\') pieces.back() += code[++i];
    if (code[i] == '"' && !pieces.back().ends_with("\\\"")) quoted = !quoted;
    if (quoted) continue;
    if (code[i] == '{') ++depth;
    if (code[i] == '}') --depth;
    // Short lists stay in one piece.
    if (code.substr(i, 2) == ", " && (depth < 2 || pieces.back().size() > 40))
      pieces.emplace_back();
  }
  std::string text = indent;
  size_t line = 0;
  for (const std::string& piece : pieces) {
    const bool breaks = &piece != pieces.data() &&
                        text.size() - line + piece.substr(0, piece.find('\n')).size() > kWidth;
    text += breaks ? str("\n{}   {}", indent, piece) : piece;
    line = text.rfind('\n') + 1;
  }
  return text;
}

}  // namespace onnxkit
