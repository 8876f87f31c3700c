// The builder with which one node is spelled in standard operators.
#pragma once

#include "graph/module.hpp"

namespace onnxkit {

class Translation;

/// A value in a translation. Empty for an input or output that is left out.
struct Term {
  Translation* owner = nullptr;
  Edge* edge = nullptr;

  explicit operator bool() const { return edge != nullptr; }
};
using Terms = std::vector<Term>;

/// Either side may be left out, as a bias may.
Term operator+(Term a, Term b);
Term operator-(Term a, Term b);
Term operator*(Term a, Term b);
Term operator/(Term a, Term b);

class Translation {
 public:
  Translation(const Node& call, int64_t opset);
  Translation(const Translation&) = delete;
  Translation& operator=(const Translation&) = delete;

  const Node& node;

  // Each of these refuses an input that is missing, or of which too little is known.
  Term in(size_t input);
  DType dtype(size_t input) const;
  const Dims& shape(size_t input) const;
  /// Refuses an axis that the input lacks.
  const Dim& dim(size_t input, int64_t axis) const;
  int64_t rank(size_t input) const { return std::ssize(shape(input)); }
  int64_t size(size_t input, int64_t axis) const;
  /// A constant, or a Reshape of one.
  Weight weight(size_t input) const;

  Term optional(size_t input);
  bool has(size_t input) const { return node.input(input) != nullptr; }
  /// Whether the input is known to have one element.
  bool is_single(size_t input) const;
  bool wants(size_t output) const;
  /// The node's attributes, but for those named.
  Attributes attributes_without(std::initializer_list<std::string_view> names) const;

  int64_t opset() const { return opset_; }
  /// Writes the nodes that follow in this version of ai.onnx, if the model's is older.
  void needs(int64_t opset) { opset_ = std::max(opset_, opset); }

  Term op(std::string_view name, const Terms& inputs, Attributes attributes = {});
  Terms op_with_outputs(size_t count, std::string_view name, const Terms& inputs,
                        Attributes attributes = {});
  Term constant(const Weight& value);
  Term number(double value, DType type);
  Term integer(int64_t value) { return constant(scalar_of(value)); }
  Term integers(const Ints& values) { return constant(vector_of(values)); }

  Term cast(Term x, DType to);
  /// The same, with no node if `from` is `to`.
  Term cast(Term x, DType from, DType to) { return from == to || !x ? x : cast(x, to); }
  Term reshape(Term x, const Ints& sizes) { return op("Reshape", {x, integers(sizes)}); }
  Term transpose(Term x, const Ints& order) { return op("Transpose", {x}, {{"perm", order}}); }
  Term concat(const Terms& parts, int64_t axis) { return op("Concat", parts, {{"axis", axis}}); }
  Terms split(Term x, int64_t axis, const Ints& sizes);
  Term unsqueeze(Term x, const Ints& axes);
  /// A list of scalars.
  Term list_of(Terms scalars);
  Term reduce(std::string_view name, Term x, const Ints& axes, bool keeps_axes = true);
  /// An int64 scalar.
  Term length(Term x, int64_t axis);
  /// 0, 1, ... up to the int64 scalar `end`.
  Term count_to(Term end);

  /// Refuses a node that asks for an output which `results` lack.
  std::shared_ptr<const Function> finish(const Terms& results);

 private:
  const Edge& given(size_t input) const;

  std::shared_ptr<Function> function_ = std::make_shared<Function>();
  int64_t opset_;
};

}  // namespace onnxkit
