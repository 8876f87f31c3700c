#include "graph/equality.hpp"

#include <algorithm>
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

}  // namespace onnxkit
