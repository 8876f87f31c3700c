// What an operator is: one entry that gives its shapes, its cost and its values.
#pragma once

#include <any>
#include <functional>
#include <limits>
#include <ranges>

#include "core/cast.hpp"
#include "core/condition.hpp"
#include "graph/graph.hpp"
#include "kernels/product_backends.hpp"

namespace onnxkit {

/// What a shape rule may ask of the pass that applies it to a whole graph.
class GraphInference {
 public:
  virtual ~GraphInference() = default;
  /// Infers a subgraph from its inputs' types, and gives its outputs' facts.
  virtual std::vector<Fact> infer_subgraph(Graph& graph, const std::vector<Type>& inputs) = 0;
  /// Asks that the node's facts need hold only under a condition that the node does not enforce.
  /// It is `harmless` if the model fails anyway when a single input size breaks it.
  virtual bool grant(const Node& node, const Condition& condition, bool harmless) = 0;
};

/// A shape rule's view of a node. The same rule serves symbolic inference and, with numbers and
/// values filled in, precedes each evaluation; so whatever it checks, evaluation may rely on. It
/// checks sizes with `assume_equal` and its kin, so that what symbols leave open becomes a guard.
class Inference {
 public:
  /// Thrown by `shape` to end a rule that cannot go on. So set types before asking for shapes.
  struct UnknownRank : std::exception {};

  /// Each output starts with the first input's element type and an unknown shape.
  Inference(const Node& subject, std::vector<const Fact*> inputs, GraphInference* whole_graph);

  const Node& node;
  /// Null when the node is about to be evaluated.
  GraphInference* const graph;
  std::vector<Fact> outputs;

  size_t input_count() const { return inputs_.size(); }
  bool has(size_t input) const { return input < inputs_.size() && inputs_[input] != nullptr; }
  const Fact& fact(size_t input) const;
  const Type& type(size_t input) const { return fact(input).type; }
  DType dtype(size_t input) const { return type(input).dtype; }
  const Dims& shape(size_t input) const;
  int64_t rank(size_t input) const { return std::ssize(shape(input)); }

  /// The input's value, if it is known.
  std::optional<Tensor> constant(size_t input);
  /// The elements of a short integer input, with unknowns where they are not known.
  /// Ends the rule if not even their number is.
  Dims elements(size_t input);
  /// A list that old opsets give as an attribute and new ones as an input. Empty if it is left out;
  /// nothing if it is not known yet.
  std::optional<Ints> integers(size_t input, std::string_view attribute = {});
  /// Whether the rule asked for a value that follows neither from constants nor from sizes.
  bool lacked_a_value() const { return lacked_a_value_; }
  /// The inputs whose values the rule was given.
  const std::vector<size_t>& values_read() const { return values_read_; }

  /// Refuses an input whose type is known and not in `allowed`. One that is left out passes.
  void expect_type(size_t input, TypeSet allowed) const;
  /// Refuses inputs in [first, last) whose types differ.
  void expect_same_type(size_t first = 0, size_t last = std::numeric_limits<size_t>::max()) const;
  /// Refuses an input that is given and cannot have this shape. A new unknown stands for any size.
  void expect_shape(size_t input, const Dims& wanted) const;

  /// These ignore an output that the node does not have.
  void set_dtype(size_t output, DType dtype);
  void set_shape(size_t output, Dims shape);

 private:
  /// Whether some input has an axis of this size.
  bool is_inherited(const Dim& size) const;

  std::vector<const Fact*> inputs_;
  bool lacked_a_value_ = false;
  std::vector<size_t> values_read_;
};

struct RunState;

/// What evaluation may ask of whoever runs the graph.
class Context {
 public:
  explicit Context(Engine chosen = {}) : engine(chosen) {}
  virtual ~Context() = default;
  /// Runs a subgraph of the node, which sees the values of the graphs around it.
  virtual std::vector<Value> run(const Graph& subgraph, std::vector<Value> inputs);

  Engine engine;
  /// Null while constants are folded.
  RunState* state = nullptr;
};

struct Argument {
  Value* value;
  /// Whether nothing reads the value after this call.
  bool is_spent = false;
};
using Arguments = std::vector<Argument>;

/// Arguments that are not spent.
Arguments arguments_of(std::span<Value> values);

struct ValueOf {
  const Value& operator()(const Argument& argument) const { return *argument.value; }
};
/// Arguments, read as a list of their values.
struct Inputs : std::ranges::transform_view<std::span<const Argument>, ValueOf> {
  Inputs(const Arguments& arguments) : transform_view(arguments, {}) {}
};

/// An evaluation's view of a node. Each output to which the shape rule gave numbers is allocated
/// but not cleared; any other is for the operator to assign.
struct Call {
  const Node& node;
  Inputs inputs;
  std::span<Value> outputs;
  Context& context;

  bool has(size_t input) const { return node.input(input) != nullptr; }
  const Tensor& in(size_t input) const {
    const auto* tensor = input < inputs.size() ? std::get_if<Tensor>(&inputs[input]) : nullptr;
    if (tensor == nullptr) refuse_input(input);
    return *tensor;
  }
  /// The input to keep or change. A spent one is moved, so a sequence grows without being copied.
  Value take(size_t input) const;
  bool wants(size_t output) const { return output < outputs.size(); }
  Tensor& out(size_t output = 0) const {
    auto* tensor = wants(output) ? std::get_if<Tensor>(&outputs[output]) : nullptr;
    if (tensor == nullptr) fail("the shape of output {} is not known", output);
    return *tensor;
  }
  /// As Inference::integers.
  Ints integers(size_t input, std::string_view attribute = {}) const;

 private:
  [[noreturn]] void refuse_input(size_t input) const;
};

enum Trait : std::uint8_t {
  /// Evaluation sees inputs and outputs in their `widened` types, but for those of `unwidened`.
  Widens = 1,
  /// The output is the first input's elements in the same order; there is no evaluation.
  View = 2,
  /// Each output element comes from the input elements at the same, broadcast, position.
  Elementwise = 4,
  /// The shape rule itself gives the value, from attributes and shapes; there is no evaluation.
  Static = 8,
  /// The result is not a function of the inputs, so it is never folded.
  Random = 16,
  /// Evaluation checks its own inputs and assigns all outputs; the shape rule only predicts.
  Dynamic = 32,
  /// The output may overwrite an input of the same type and shape.
  InPlace = 64,
  /// The output begins with the first input if all axes in front of `axis` have size 1, and that
  /// part is not written if it is already in its place.
  Appends = 128,
};

inline constexpr size_t kMany = std::numeric_limits<size_t>::max();

struct Arity {
  size_t least = 1;
  size_t most = least;
};

/// A kernel that is bound to the tensors of one call. Their elements may move between launches.
using Launch = std::function<void()>;
using Evaluate = std::function<void(const Call&)>;

struct Operator {
  /// "Conv", or "domain::Name" outside ai.onnx.
  std::string_view name;
  /// The first opset in which onnxkit runs it.
  int64_t since = 1;
  Arity inputs{};
  Arity outputs{};
  /// What the first input may hold.
  TypeSet types = kAnyType;
  int traits = 0;
  TypeSet unwidened = {};
  /// For an operator that only rearranges elements: how many leading inputs it takes them from.
  /// That is all it needs for symbolic sizes to pass through it.
  size_t data_inputs = 0;
  std::function<void(Inference&)> infer;
  /// Not called when every output is empty.
  Evaluate evaluate;
  /// For an element-wise operator: its result on symbolic integers, with booleans as 0 and 1.
  std::function<std::optional<Dim>(const Node&, const Dims&)> on_sizes;
  /// Multiply-adds, called after `infer`.
  std::function<Dim(const Inference&)> macs;
  /// In place of `evaluate`: does the work that depends on shapes and on the values that the
  /// shape rule read, and returns the rest.
  std::function<Launch(const Call&)> prepare;
  /// In place of `evaluate`: does the work that depends on attributes alone, and returns the rest,
  /// which several threads may call at once.
  std::function<Evaluate(const Node&)> load;
  /// Filled in by the table.
  std::string_view family;
  /// For a lowered node: what plans and profiles call its kernel, and the kernel's own settings.
  std::string kernel_name;
  std::any settings;

  bool is(Trait trait) const { return (traits & trait) != 0; }
};

using Operators = std::vector<Operator>;

/// For `load`: a class that is made from a node, and called to evaluate it.
template <class Loaded>
Evaluate load_as(const Node& node) {
  return [loaded = std::make_shared<const Loaded>(node)](const Call& call) { (*loaded)(call); };
}

/// The narrow types that are common enough for loops of their own.
inline constexpr TypeSet kCommonNarrow = {DType::Int32, DType::UInt8};

/// Covers those and every widened number type.
template <class Work>
void dispatch_common(DType dtype, const Work& work) {
  dispatch<float, double, int64_t, std::uint64_t, std::int32_t, std::uint8_t>(dtype, work);
}

}  // namespace onnxkit
