// LinearAttention. For each token, each head's state S, of keys by values, decays, and takes in the
// key times the value, or times what S still gets wrong of it. The queries then read S.
#include <cmath>

#include "kernels/thread_pool.hpp"
#include "ops/choice.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

enum Input : std::uint8_t { Query, Key, Values, Past, Decay, Beta };

struct Heads {
  int64_t queries, keys, states, outputs;

  explicit Heads(const Node& node)
      : queries(node.integer("q_num_heads")),
        keys(node.integer("kv_num_heads")),
        states(node.integer("v_num_heads", 0)) {
    require(queries > 0 && keys > 0 && queries % keys == 0 &&
                (states == 0 || (states > 0 && queries == keys && states % keys == 0)),
            "{} query, {} key and {} value heads do not go together", queries, keys, states);
    if (states == 0) states = keys;
    outputs = std::max(queries, states);
  }
};

Dim depth_of(const Dim& width, int64_t heads) {
  require(assume_equal(floor_mod(width, heads), 0), "{} heads cannot share a width of {}", heads,
          width);
  return floor_div(width, heads);
}

void infer_linear_attention(Inference& in) {
  // Its first bit is for the decay, and its second for the correction.
  const auto rule =
      3 - choice<int>(in.node, "update_rule", {"gated_delta", "delta", "gated", "linear"});
  require(in.has(Decay) == ((rule & 1) != 0) && in.has(Beta) == ((rule & 2) != 0),
          "its decay and beta do not suit its update_rule");
  in.expect_same_type(Query, Past);
  for (const Input input : {Past, Decay, Beta}) in.expect_type(input, kFloats);
  for (const size_t output : {1, 2}) in.set_dtype(output, in.dtype(in.has(Past) ? Past : Query));
  const Heads heads(in.node);
  in.expect_shape(Query, unknown_dims(3));
  const Dims& q = in.shape(Query);
  const Dim depth = depth_of(q[2], heads.queries);
  in.expect_shape(Key, {q[0], q[1], depth * heads.keys});
  for (const Input input : {Values, Decay, Beta})
    in.expect_shape(input, {q[0], q[1], Dim::unknown()});
  const Dim value_depth = depth_of(in.shape(Values)[2], heads.states);
  in.expect_shape(Past, {q[0], heads.states, depth, value_depth});
  in.set_shape(0, {q[0], q[1], value_depth * heads.outputs});
  in.set_shape(1, {q[0], heads.states, depth, value_depth});
  in.set_shape(2, {q[0], q[1], heads.states, depth, value_depth});
}

/// A head's part of each token.
struct Packed {
  Tensor values;
  int64_t heads = 1, width = 0;

  const float* at(int64_t token, int64_t head) const {
    return raw<float>(values) + (token * heads + head % heads) * width;
  }
};

void add_rows(const float* weights, const float* rows, int64_t count, std::span<float> sum) {
  std::ranges::fill(sum, 0.F);
  for (int64_t i = 0; i < count; ++i) {
    for (float& total : sum) total += weights[i] * *rows++;
  }
}

void evaluate_linear_attention(const Call& call) {
  const Heads heads(call.node);
  const auto packed = [&](Input input, int64_t count) {
    if (!call.has(input)) return Packed{};
    const int64_t width = call.in(input).shape()[2];
    require(width % count == 0, "input {} has a width of {}, for {} heads", static_cast<int>(input),
            width, count);
    return Packed{cast(call.in(input), DType::Float32), count, width / count};
  };
  const Packed q = packed(Query, heads.queries);
  const Packed k = packed(Key, heads.keys);
  const Packed v = packed(Values, heads.states);
  const Packed decay = packed(Decay, heads.states);
  const Packed beta =
      packed(Beta, call.has(Beta) && call.in(Beta).shape()[2] == 1 ? 1 : heads.states);
  require(!call.has(Decay) || decay.width == 1 || decay.width == k.width,
          "its decay is neither for each head nor for each key");
  require(!call.has(Beta) || beta.width == 1, "its beta is not for each head");
  const float scale = call.node.real("scale", 0) != 0 ? call.node.real("scale", 0)
                                                      : 1 / std::sqrt(static_cast<float>(k.width));
  const int64_t length = call.in(Query).shape()[1];
  const int64_t area = k.width * v.width;
  Tensor y(DType::Float32, call.out(0).shape());
  Tensor states = call.has(Past) ? cast(call.in(Past), DType::Float32).clone()
                                 : Tensor(DType::Float32, call.out(1).shape());
  Tensor history(DType::Float32, call.wants(2) ? call.out(2).shape() : Shape{0});

  call.context.engine.pool().run(call.in(Query).shape()[0] * heads.states, [&](int64_t index) {
    const int64_t head = index % heads.states;
    float* state = raw<float>(states) + index * area;
    std::vector<float> update(v.width);
    for (int64_t token = index / heads.states * length, end = token + length; token < end;
         ++token) {
      const float* key = k.at(token, head * heads.keys / heads.states);
      for (int64_t i = 0; call.has(Decay) && i < k.width; ++i) {
        const float kept = std::exp(decay.at(token, head)[i % decay.width]);
        for (float& element : std::span(state + i * v.width, v.width)) element *= kept;
      }
      if (call.has(Beta)) add_rows(key, state, k.width, update);
      for (int64_t j = 0; j < v.width; ++j)
        update[j] = call.has(Beta) ? *beta.at(token, head) * (v.at(token, head)[j] - update[j])
                                   : v.at(token, head)[j];
      for (int64_t i = 0; i < k.width; ++i) {
        for (int64_t j = 0; j < v.width; ++j) state[i * v.width + j] += key[i] * update[j];
      }
      const int64_t readers = heads.outputs / heads.states;
      for (int64_t output = head * readers; output < (head + 1) * readers; ++output) {
        const std::span<float> row =
            y.as<float>().subspan((token * heads.outputs + output) * v.width, v.width);
        add_rows(q.at(token, output * heads.queries / heads.outputs), state, k.width, row);
        for (float& element : row) element *= scale;
      }
      if (call.wants(2))
        std::copy_n(state, area, raw<float>(history) + (token * heads.states + head) * area);
    }
  });
  cast_into(y, call.out(0));
  cast_into(states, call.out(1));
  if (call.wants(2)) cast_into(history, call.out(2));
}

}  // namespace

Operators linear_attention_operators() {
  return {{.name = "LinearAttention",
           .inputs = {3, 6},
           .outputs = {2, 3},
           .types = kFloats,
           .infer = infer_linear_attention,
           .evaluate = evaluate_linear_attention,
           .macs = [](const Inference& in) {
             const Dims& state = *in.outputs[1].type.shape;
             return product(*in.outputs[0].type.shape) * state[2] +
                    product(state) * in.shape(Query)[1] * (in.has(Beta) ? 2 : 1);
           }}};
}

}  // namespace onnxkit
