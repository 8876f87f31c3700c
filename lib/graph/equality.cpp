#include "graph/equality.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace onnxkit {
namespace {

struct Same {
  template <class A, class B>
  bool operator()(const A& a, const B& b) const {
    if constexpr (std::is_same_v<A, B>) {
      return equal(a, b);
    } else {
      return false;
    }
  }

  static bool equal(const auto& a, const auto& b) { return a == b; }
  static bool equal(float a, float b) {
    return std::bit_cast<std::uint32_t>(a) == std::bit_cast<std::uint32_t>(b);
  }
  static bool equal(const Floats& a, const Floats& b) { return std::ranges::equal(a, b, Same{}); }
  static bool equal(const Weight& a, const Weight& b) { return same_weight(a, b); }
  static bool equal(const AttributeReference& a, const AttributeReference& b) {
    return a.name == b.name;
  }
  static bool equal(OpaqueAttribute /*a*/, OpaqueAttribute /*b*/) { return true; }
};

struct Hash {
  size_t operator()(std::string_view text) const { return std::hash<std::string_view>{}(text); }
  size_t operator()(int64_t number) const { return (*this)(bytes_of(number)); }
  size_t operator()(float number) const {
    return (*this)(int64_t{std::bit_cast<std::uint32_t>(number)});
  }
  template <class T>
  size_t operator()(const std::vector<T>& items) const {
    return of_all(items);
  }
  size_t operator()(const Weight& weight) const {
    if (weight.dtype() != DType::String)
      return combine_hashes(of_all(weight.shape()), (*this)(weight.bytes().view));
    const Tensor texts = weight.load();
    return of_all(texts.as<std::string>());
  }
  size_t operator()(const Type& type) const { return (*this)(to_string(type)); }
  size_t operator()(const AttributeReference& reference) const { return (*this)(reference.name); }
  size_t operator()(OpaqueAttribute /*opaque*/) const { return 0; }

  size_t of_all(const auto& items) const {
    size_t hash = 0;
    for (const auto& item : items) hash = combine_hashes(hash, (*this)(item));
    return hash;
  }
};

}  // namespace

bool same_weight(const Weight& a, const Weight& b) {
  if (a.identity() == b.identity()) return true;
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  return a.dtype() == DType::String ? identical(a.load(), b.load())
                                    : a.bytes().view == b.bytes().view;
}

bool same_attribute(const Attribute& a, const Attribute& b) {
  return std::visit(Same{}, a.content, b.content) &&
         (!std::holds_alternative<OpaqueAttribute>(a.content) || a.extras == b.extras);
}

bool same_attributes(const Attributes& a, const Attributes& b) {
  return std::ranges::distance(a) == std::ranges::distance(b) &&
         std::ranges::all_of(a, [&](const Attribute& attribute) {
           const Attribute* other = b.find(attribute.name);
           return other != nullptr && same_attribute(attribute, *other);
         });
}

size_t hash_of(const Attributes& attributes) {
  // A sum leaves out the order. Hashing name and content together keeps the pairs apart in it.
  size_t sum = 0;
  for (const Attribute& attribute : attributes) {
    const std::array pair = {Hash{}(attribute.name), std::visit(Hash{}, attribute.content)};
    sum += Hash{}(bytes_of(pair));
  }
  return sum;
}

}  // namespace onnxkit
