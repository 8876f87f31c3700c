#include "core/cast.hpp"
#include "core/strided.hpp"
#include "core/text.hpp"
#include "ops/axes.hpp"
#include "ops/families.hpp"
#include "ops/joining.hpp"

namespace onnxkit {
namespace {

void require_results(const Graph& body, size_t count) {
  require(body.outputs.size() == count, "its subgraph gives {}, but {} are needed",
          plural(std::ssize(body.outputs), "output"), count);
}

void infer_if(Inference& in) {
  std::array<std::vector<Fact>, 2> results;
  for (size_t i = 0; i < 2; ++i) {
    Graph& branch = in.node.subgraph(i == 0 ? "else_branch" : "then_branch");
    require_results(branch, in.outputs.size());
    results[i] = in.graph->infer_subgraph(branch, {});
  }
  const auto condition = in.constant(0);
  for (size_t i = 0; i < in.outputs.size(); ++i) {
    in.outputs[i].type = condition ? results[to_scalar<bool>(*condition)][i].type
                                   : either(results[0][i].type, results[1][i].type);
  }
}

void evaluate_if(const Call& call) {
  const Graph& branch =
      call.node.subgraph(to_scalar<bool>(call.in(0)) ? "then_branch" : "else_branch");
  require_results(branch, call.outputs.size());
  std::ranges::move(call.context.run(branch, {}), call.outputs.begin());
}

/// Infers a body whose inputs [first, first + count) come round again from its outputs `from` on.
/// They keep the sizes that one turn leaves alone. Sets the node's first `count` outputs.
std::vector<Fact> infer_turns(Inference& in, std::vector<Type> types, size_t first, size_t count,
                              size_t from) {
  for (int attempt = 0;; ++attempt) {
    std::vector<Fact> results = in.graph->infer_subgraph(in.node.subgraph("body"), types);
    bool settled = true;
    for (size_t i = 0; i < count; ++i) {
      Type& carried = types[first + i];
      Type joint = either(carried, results[from + i].type);
      // A size that varies must not pass for the same unknown as another.
      for (size_t axis = 0; joint.shape && axis < joint.shape->size(); ++axis) {
        const bool was_loosened =
            attempt > 0 && !(*carried.shape)[axis].is_known() &&
            (*carried.shape)[axis] != (*in.type(in.node.op == "Loop" ? 2 + i : i).shape)[axis];
        if (was_loosened) (*joint.shape)[axis] = (*carried.shape)[axis];
      }
      if (joint != carried && attempt >= 2) joint.shape.reset();
      settled = settled && joint == carried;
      in.outputs[i].type = carried = joint;
    }
    if (settled || attempt > 3 + static_cast<int>(count)) return results;
  }
}

Type stacked_type(const Type& item, int64_t axis, const Dim& count) {
  Type type = item;
  if (type.shape)
    type.shape->insert(type.shape->begin() + normal_axis(axis, std::ssize(*type.shape) + 1), count);
  return type;
}

/// With no turns, only the types can say what the tensors would have been.
Tensor empty_stack(int64_t axis, const Graph& body, size_t output) {
  const Type& declared = body.outputs[output].declared.type;
  const Type& inferred = body.results()[output]->type;
  const Type& item = inferred.shape || declared.dtype == DType::Undefined ? inferred : declared;
  Shape shape;
  for (const Dim& size : stacked_type(item, axis, 0).shape.value_or(Dims{0}))
    shape.push_back(size.is_number() ? std::max<int64_t>(size.number(), 0) : 0);
  return {item.dtype, shape};
}

size_t carried_by_loop(const Node& node) {
  const size_t carried = std::max<size_t>(node.inputs().size(), 2) - 2;
  require(carried <= node.outputs().size(), "it carries {} values, but has {} outputs", carried,
          node.outputs().size());
  require_results(node.subgraph("body"), 1 + node.outputs().size());
  return carried;
}

void infer_loop(Inference& in) {
  const size_t carried = carried_by_loop(in.node);
  std::vector<Type> types = {{DType::Int64, Dims{}}, {DType::Bool}};
  for (size_t i = 0; i < carried; ++i) types.push_back(in.type(2 + i));
  const std::vector<Fact> results = infer_turns(in, types, 2, carried, 1);
  // A value may start as an optional and come round plain. ONNX gives the result the latter type.
  for (size_t i = 0; i < carried; ++i) {
    const Type& turned = results[1 + i].type;
    Type& type = in.outputs[i].type;
    if (type.is(Type::Container::Optional) && turned != Type{} &&
        !turned.is(Type::Container::Optional))
      type = type.element();
  }
  const Dim turns = Dim::unknown();
  for (size_t i = carried; i < in.outputs.size(); ++i)
    in.outputs[i].type = stacked_type(results[1 + i].type, 0, turns);
}

void evaluate_loop(const Call& call) {
  const Graph& body = call.node.subgraph("body");
  const size_t carried = carried_by_loop(call.node);
  const int64_t most =
      call.has(0) ? to_scalar<int64_t>(call.in(0)) : std::numeric_limits<int64_t>::max();
  std::vector<Value> state = {None{}, call.has(1) ? call.in(1) : scalar_of(true)};
  for (size_t i = 0; i < carried; ++i) state.push_back(call.take(2 + i));
  std::vector<Sequence> scanned(call.outputs.size() - carried);
  // A counted loop without a condition pays no heed to its body's.
  const bool heeds = call.has(1) || !call.has(0);
  for (int64_t turn = 0; turn < most && (!heeds || to_scalar<bool>(state[1].tensor())); ++turn) {
    state[0] = scalar_of(turn);
    std::vector<Value> results = call.context.run(body, std::exchange(state, {None{}}));
    std::move(results.begin(), results.begin() + 1 + carried, std::back_inserter(state));
    for (size_t i = 0; i < scanned.size(); ++i)
      scanned[i].push_back(std::move(results[1 + carried + i]));
  }
  std::move(state.begin() + 2, state.end(), call.outputs.begin());
  for (size_t i = 0; i < scanned.size(); ++i) {
    call.outputs[carried + i] = scanned[i].empty() ? empty_stack(0, body, 1 + carried + i)
                                                   : join_tensors(scanned[i], 0, true);
  }
}

/// A Scan node's attributes. Opset 8 has a batch axis, and lengths as its first input.
struct Scan {
  size_t states, inputs, outputs;
  Ints input_axes, input_directions, output_axes, output_directions;

  explicit Scan(const Node& node) : inputs(node.integer("num_scan_inputs")) {
    const size_t given = node.inputs().size() - (node.opset < 9 ? 1 : 0);
    require(inputs >= 1 && inputs <= given && given - inputs <= node.outputs().size(),
            "num_scan_inputs does not fit its inputs and outputs");
    states = given - inputs;
    outputs = node.outputs().size() - states;
    require_results(node.subgraph("body"), node.outputs().size());
    const auto list = [&](std::string_view name, size_t length) {
      Ints values = node.integers(name, Ints(length));
      require(values.size() == length, "{} needs {} numbers", name, length);
      return values;
    };
    input_axes = list("scan_input_axes", inputs);
    input_directions = list(node.opset < 9 ? "directions" : "scan_input_directions", inputs);
    output_axes = list("scan_output_axes", outputs);
    output_directions = list("scan_output_directions", outputs);
  }

  std::vector<Value> run(const Call& call, std::vector<Value> given) const {
    const Graph& body = call.node.subgraph("body");
    const auto axis_of = [&](size_t i) {
      return normal_axis(input_axes[i], given[states + i].tensor().rank());
    };
    const auto length_of = [&](size_t i) { return given[states + i].tensor().shape()[axis_of(i)]; };
    for (size_t i = 1; i < inputs; ++i)
      require(length_of(i) == length_of(0), "its inputs have the lengths {} and {}", length_of(0),
              length_of(i));
    const int64_t length = length_of(0);
    std::vector<Value> turn = given;
    std::vector<Stack> stacks;
    for (int64_t t = 0; t < length; ++t) {
      const auto position = [&](int64_t direction) { return direction != 0 ? length - 1 - t : t; };
      for (size_t i = 0; i < inputs; ++i)
        turn[states + i] =
            item_of(given[states + i].tensor(), axis_of(i), position(input_directions[i]));
      std::vector<Value> results =
          call.context.run(body, std::exchange(turn, std::vector<Value>(given.size())));
      std::move(results.begin(), results.begin() + states, turn.begin());
      for (size_t i = 0; i < outputs; ++i) {
        const Tensor& item = results[states + i].tensor();
        if (t == 0) stacks.emplace_back(item, output_axes[i], length);
        stacks[i].put(position(output_directions[i]), item);
      }
    }
    turn.resize(states);
    for (size_t i = 0; i < outputs; ++i)
      turn.emplace_back(length > 0 ? stacks[i].tensor()
                                   : empty_stack(output_axes[i], body, states + i));
    return turn;
  }
};

void infer_scan(Inference& in) {
  const Scan scan(in.node);
  if (in.node.opset < 9) {
    const auto results = in.graph->infer_subgraph(in.node.subgraph("body"),
                                                  std::vector<Type>(scan.states + scan.inputs));
    for (size_t i = 0; i < in.outputs.size(); ++i) in.outputs[i].type = {results[i].type.dtype};
    return;
  }
  std::vector<Type> types;
  Dim length = Dim::unknown();
  for (size_t i = 0; i < in.input_count(); ++i) {
    Type& type = types.emplace_back(in.type(i));
    if (i < scan.states || !type.shape) continue;
    const auto axis =
        type.shape->begin() + normal_axis(scan.input_axes[i - scan.states], in.rank(i));
    length = *axis;
    type.shape->erase(axis);
  }
  const std::vector<Fact> results = infer_turns(in, types, 0, scan.states, 0);
  for (size_t i = 0; i < scan.outputs; ++i)
    in.outputs[scan.states + i].type =
        stacked_type(results[scan.states + i].type, scan.output_axes[i], length);
}

void evaluate_batched_scan(const Call& call, const Scan& scan) {
  const Tensor& leader = call.in(1 + scan.states);
  require(leader.rank() >= 2 && leader.shape()[0] > 0, "it needs a batch of sequences");
  const int64_t longest = leader.shape()[1];
  const Ints lengths = call.has(0) ? call.integers(0) : Ints(leader.shape()[0], longest);
  std::vector<Sequence> rows(call.outputs.size());
  for (int64_t b = 0; b < std::ssize(lengths); ++b) {
    std::vector<Value> given;
    for (size_t i = 1; i < call.inputs.size(); ++i) {
      const Shape& shape = call.in(i).shape();
      const bool is_state = i <= scan.states;
      require(!shape.empty() && shape[0] == std::ssize(lengths) &&
                  (is_state || (shape.size() > 1 && lengths[b] >= 0 && lengths[b] <= shape[1])),
              "{} does not fit the lengths", call.in(i));
      given.emplace_back(is_state ? item_of(call.in(i), 0, b)
                                  : slice_of(item_of(call.in(i), 0, b), 0, 0, lengths[b]));
    }
    const std::vector<Value> results = scan.run(call, given);
    for (size_t i = 0; i < rows.size(); ++i) {
      Shape rest = results[i].tensor().shape();
      if (i >= scan.states) rest[0] = longest - rest[0];
      rows[i].push_back(
          i < scan.states
              ? results[i]
              : join_tensors({results[i], Tensor(results[i].tensor().dtype(), rest)}, 0, false));
    }
  }
  for (size_t i = 0; i < rows.size(); ++i) call.outputs[i] = join_tensors(rows[i], 0, true);
}

void evaluate_scan(const Call& call) {
  const Scan scan(call.node);
  if (call.node.opset < 9) return evaluate_batched_scan(call, scan);
  std::ranges::move(scan.run(call, {call.inputs.begin(), call.inputs.end()}), call.outputs.begin());
}

void infer_sequence_map(Inference& in) {
  require_results(in.node.subgraph("body"), in.outputs.size());
  std::vector<Type> types;
  for (size_t i = 0; i < in.input_count(); ++i)
    types.push_back(in.type(i).is_tensor() ? in.type(i) : Type{in.dtype(i)});
  const auto results = in.graph->infer_subgraph(in.node.subgraph("body"), types);
  for (size_t i = 0; i < results.size(); ++i)
    in.outputs[i].type = Type{results[i].type.dtype}.inside({Type::Container::Sequence});
}

void evaluate_sequence_map(const Call& call) {
  const Graph& body = call.node.subgraph("body");
  require_results(body, call.outputs.size());
  const size_t length = call.inputs[0].sequence().size();
  std::ranges::fill(call.outputs, Sequence{});
  for (size_t t = 0; t < length; ++t) {
    std::vector<Value> turn;
    for (const Value& input : call.inputs) {
      require(input.is_tensor() || input.sequence().size() == length,
              "its sequences differ in length");
      turn.push_back(input.is_tensor() ? input : input.sequence()[t]);
    }
    const std::vector<Value> results = call.context.run(body, turn);
    for (size_t i = 0; i < results.size(); ++i)
      std::get<Sequence>(call.outputs[i]).push_back(results[i]);
  }
}

}  // namespace

Operators control_flow_operators() {
  return {
      {.name = "If",
       .outputs = {1, kMany},
       .types = kBool,
       .traits = Dynamic,
       .infer = infer_if,
       .evaluate = evaluate_if},
      {.name = "Loop",
       .inputs = {0, kMany},
       .outputs = {1, kMany},
       .types = {DType::Int64},
       .traits = Dynamic,
       .infer = infer_loop,
       .evaluate = evaluate_loop},
      {.name = "Scan",
       .inputs = {1, kMany},
       .outputs = {1, kMany},
       .traits = Dynamic,
       .infer = infer_scan,
       .evaluate = evaluate_scan},
      {.name = "SequenceMap",
       .inputs = {1, kMany},
       .outputs = {1, kMany},
       .traits = Dynamic,
       .infer = infer_sequence_map,
       .evaluate = evaluate_sequence_map},
  };
}

}  // namespace onnxkit
