#include "reports/wording.hpp"

#include "core/cast.hpp"
#include "core/text.hpp"
#include "core/unicode.hpp"

namespace onnxkit {
namespace {

constexpr int64_t kShort = 8;

struct Describer {
  std::string operator()(int64_t number) const { return std::to_string(number); }
  std::string operator()(float number) const { return str("{}", number); }
  std::string operator()(const std::string& text) const { return quote(text.substr(0, 60)); }
  template <class T>
  std::string operator()(const std::vector<T>& items) const {
    Strings parts;
    for (size_t i = 0; i < std::min<size_t>(items.size(), kShort); ++i)
      parts.push_back((*this)(items[i]));
    if (std::ssize(items) > kShort) parts.push_back(str("... {} in all", items.size()));
    return "[" + join(parts, ",") + "]";
  }
  std::string operator()(const Weight& weight) const { return describe(weight); }
  std::string operator()(const Type& type) const { return to_string(type); }
  std::string operator()(const AttributeReference& reference) const { return "@" + reference.name; }
  std::string operator()(OpaqueAttribute /*opaque*/) const { return "..."; }
};

/// All parts but the last.
Strings leading_parts(std::string_view name, char separator) {
  Strings parts;
  for (size_t end = name.find(separator); end != std::string_view::npos;
       end = name.find(separator)) {
    const std::string_view part = name.substr(0, end);
    name.remove_prefix(end + 1);
    if (part.empty()) continue;
    // "layer.3" is one module.
    const bool is_index = separator == '.' && !parts.empty() &&
                          part.find_first_not_of("0123456789") == std::string_view::npos;
    if (is_index) {
      parts.back().append(".").append(part);
    } else {
      parts.emplace_back(part);
    }
  }
  return parts;
}

}  // namespace

std::string shortened(const std::string& text, size_t width) {
  if (display_width(text) <= width) return text;
  const std::u32string codes = from_utf8(text);
  std::string head;
  std::string tail;
  for (size_t first = 0, last = codes.size(), used = 1;;) {
    const bool takes_last = codes.size() - last <= first;
    const std::string next = to_utf8(takes_last ? codes[--last] : codes[first++]);
    used += display_width(next);
    if (used > width) return str("{}…{}", head, tail);
    if (takes_last) {
      tail.insert(0, next);
    } else {
      head += next;
    }
  }
}

std::string label_of(const Node& node) {
  return node.name.empty() && !node.outputs().empty() ? node.output().name : node.name;
}

std::string first_elements(const Tensor& tensor, int64_t most) {
  if (kComplex.contains(tensor.dtype())) return "[...]";
  Tensor head = uninitialized(tensor.dtype(), {std::min(tensor.size(), most)});
  copy_elements(tensor, 0, head, 0, head.size());
  Strings parts;
  if (is_float(tensor.dtype())) {
    for (const double x : to_vector<double>(head)) parts.push_back(str("{:.5g}", x));
  } else {
    for (const std::string& text : to_vector<std::string>(head))
      parts.push_back(tensor.dtype() == DType::String ? quote(text) : text);
  }
  if (tensor.rank() == 0) return parts[0];
  if (tensor.size() > most) parts.emplace_back("...");
  return "[" + join(parts, ", ") + "]";
}

std::string describe(const Weight& weight) {
  std::string type = str("{}{}", weight.dtype(), weight.shape());
  if (weight.size() > (is_float(weight.dtype()) ? 4 : kShort) || weight.shape().size() > 1)
    return type;
  try {
    return first_elements(weight.load(), kShort);
  } catch (const Error&) {
    // A model can be described without its external data.
    return type;
  }
}

std::string describe(const Attribute& attribute) {
  return std::visit(Describer{}, attribute.content);
}

std::vector<Strings> scopes_of(const std::vector<const Node*>& nodes) {
  const bool named = std::ranges::any_of(
      nodes, [](const Node* node) { return !leading_parts(node->name, '/').empty(); });
  std::vector<Strings> scopes;
  for (const Node* node : nodes) {
    Strings scope = leading_parts(node->name, '/');
    if (!named && !scopes.empty()) scope = scopes.back();
    for (const Edge* input : node->inputs()) {
      if (!named && input != nullptr && input->is_initializer() &&
          input->name.find('.') != std::string::npos)
        scope = leading_parts(input->name, '.');
    }
    scopes.push_back(scope);
  }
  return scopes;
}

}  // namespace onnxkit
