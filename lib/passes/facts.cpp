#include "passes/facts.hpp"

#include "core/cast.hpp"

namespace onnxkit {

Node* only_reader(const Edge& edge) {
  Node* reader = edge.readers.size() == 1 ? edge.readers.front() : nullptr;
  return reader != nullptr && !reader->op.empty() && &reader->graph() == edge.graph ? reader
                                                                                    : nullptr;
}

std::optional<double> scalar_value(const Edge* edge) {
  if (edge == nullptr || !edge->constant || edge->constant->size() != 1 ||
      !(kNumbers | kBool).contains(edge->type.dtype))
    return std::nullopt;
  return to_scalar<double>(edge->constant->load());
}

bool is_all(const Edge* edge, double value) {
  constexpr int64_t kLongest = 1 << 14;
  return edge != nullptr && edge->constant && edge->constant->size() <= kLongest &&
         (kNumbers | kBool).contains(edge->type.dtype) &&
         std::ranges::all_of(to_vector<double>(edge->constant->load()),
                             [=](double x) { return x == value; });
}

std::optional<Ints> integers_of(const Node& node, size_t input, std::string_view attribute) {
  const Edge* edge = node.input(input);
  if (edge == nullptr) return node.integers(attribute);
  return edge->constant ? std::optional(to_vector<int64_t>(edge->constant->load())) : std::nullopt;
}

bool varies_only_along(const Edge& constant, const Edge& x, int64_t axis) {
  if (!constant.constant || rank_of(constant) > rank_of(x)) return false;
  int64_t at = rank_of(x) - rank_of(constant);
  return std::ranges::all_of(constant.constant->shape(), [&](int64_t size) {
    const int64_t here = at++;
    return size == 1 || (here == axis && (*x.type.shape)[here] == size);
  });
}

}  // namespace onnxkit
