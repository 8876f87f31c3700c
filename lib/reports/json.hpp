#pragma once

#include <map>
#include <memory>
#include <variant>

#include "core/type.hpp"
#include "graph/attributes.hpp"
#include "onnxkit/report.hpp"

namespace onnxkit {

/// A JSON value to write. It keeps the JSON library, which is slow to compile, to one source.
class Json {
 public:
  using Array = std::vector<Json>;
  using Object = std::vector<std::pair<std::string, Json>>;

  Json() = default;
  Json(bool value) : content_(value) {}
  template <std::integral T>
  Json(T value) : content_(static_cast<int64_t>(value)) {}
  /// NaN and infinity are written as null.
  Json(double value) : content_(value) {}
  Json(std::string_view text) : content_(std::string(text)) {}
  Json(const std::string& text) : content_(text) {}
  Json(const char* text) : content_(std::string(text)) {}
  Json(Array items) : content_(std::move(items)) {}
  Json(Object fields) : content_(std::move(fields)) {}
  /// A number, an expression, or null if it depends on data.
  Json(const Dim& size);

  template <class Range>
  static Json list(const Range& items) {
    return Array(items.begin(), items.end());
  }

  std::string dump() const;

 private:
  friend struct JsonConverter;
  std::variant<std::monostate, bool, int64_t, double, std::string, Array, Object> content_;
};

/// A value's name, dtype and shape; for a container, also its whole type.
Json::Object describe_value(const std::string& name, const Type& type);

Report make_report(std::string text, Json::Object fields, bool ok = true);

}  // namespace onnxkit
