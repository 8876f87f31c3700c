#pragma once

#include <variant>

#include "core/type.hpp"
#include "core/weight.hpp"

namespace onnxkit {

using Floats = std::vector<float>;
using Strings = std::vector<std::string>;

/// The fields of an ONNX message that the graph does not model, such as doc strings, still
/// serialised. They are written back as they came.
using Extras = std::string;

/// Within a function, stands for an attribute of the call.
struct AttributeReference {
  std::string name;
};

/// A kind that no standard operator takes, such as a list of tensors. It lives in the extras.
struct OpaqueAttribute {};

struct Attribute {
  using Content = std::variant<int64_t, float, std::string, Ints, Floats, Strings, Weight, Type,
                               AttributeReference, OpaqueAttribute>;
  std::string name;
  Content content;
  Extras extras{};
};

/// A node's attributes, other than graphs, in the order of the file.
class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<Attribute> items) : items_(items) {}

  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

  const Attribute* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }

  /// Refuses an attribute that is missing or of another kind.
  template <class T>
  const T& get(std::string_view name) const {
    const Attribute* attribute = find(name);
    if (attribute == nullptr) fail("the attribute '{}' is missing", name);
    const T* content = std::get_if<T>(&attribute->content);
    if (content == nullptr) fail("the attribute '{}' has the wrong type", name);
    return *content;
  }

  template <class T>
  T get(std::string_view name, T fallback) const {
    return has(name) ? get<T>(name) : std::move(fallback);
  }

  /// Adds the attribute, or replaces the one of that name.
  void set(Attribute attribute);
  void erase(std::string_view name);

 private:
  std::vector<Attribute> items_;
};

}  // namespace onnxkit
