// Decoders that carry their keys and values, in each spelling, against the plain interpreter.
#include "core/cast.hpp"
#include "ops/interpreter.hpp"
#include "passes/functions.hpp"
#include "support/allocations.hpp"
#include "support/models.hpp"
#include "support/running.hpp"

namespace onnxkit::test {
namespace {

using testing::HasSubstr;

/// One layer of four heads of 8, which share two. `body` makes y, keys and values.
std::string decoder(const std::string& body, const std::string& constants = "") {
  return str(R"(<ir_version: 10, opset_import: ["": 23, "com.microsoft": 1]>
      g (float[b,2,p,8] past_k, float[b,2,p,8] past_v, float[b,n,32] x, int64[b,t] mask,
         float[32,32] wq, float[32,16] wk, float[32,16] wv, float[4000,4] cos, float[4000,4] sin)
      => (keys, values, y) <int64 zero = {{0}}, int64 one = {{1}}, int64[1] second = {{1}}{}> {{
        q = MatMul(x, wq) k = MatMul(x, wk) v = MatMul(x, wv) {} }})",
             constants, body);
}

std::string grouped(const std::string& attributes = "") {
  return decoder(str(R"(
      lengths = ReduceSum <keepdims=0> (mask, second) last = Sub(lengths, one) last32 = Cast <to=6> (last)
      sizes = Shape(mask) total = Gather(sizes, one) total32 = Cast <to=6> (total)
      y, keys, values = com.microsoft.GroupQueryAttention <num_heads=4, kv_num_heads=2, do_rotary=1{}>
          (q, k, v, past_k, past_v, last32, total32, cos, sin))",
                     attributes));
}

constexpr const char* kPositions = R"(
    past_sizes = Shape(past_k) seen = Gather(past_sizes, two) sizes = Shape(x) added = Gather(sizes, one)
    total = Add(seen, added) positions = Range(seen, total, one))";

std::string standard() {
  return decoder(str(R"({} ids = Unsqueeze(positions, first)
      rq = RotaryEmbedding <num_heads=4> (q, cos, sin, ids) rk = RotaryEmbedding <num_heads=2> (k, cos, sin, ids)
      y, keys, values = Attention <q_num_heads=4, kv_num_heads=2, is_causal=1> (rq, rk, v, , past_k, past_v))",
                     kPositions),
                 ", int64 two = {2}, int64[1] first = {0}");
}

/// As the transformers library writes it. The suffix ends the names of the three results.
std::string spelled_out(const std::string& suffix = "") {
  std::string turned;
  for (const char* x : {"q", "k"}) {
    turned += str(R"({0}4 = Reshape({0}, heads) {0}t = Transpose <perm=[0,2,1,3]> ({0}4)
        {0}a, {0}b = Split <axis=3, num_outputs=2> ({0}t) {0}n = Neg({0}b) {0}s = Concat <axis=3> ({0}n, {0}a)
        {0}c = Mul({0}t, cosines) {0}d = Mul({0}s, sines) {0}r = Add({0}c, {0}d) )",
                  x);
  }
  return str(R"({0} c = Gather(cos, positions) s = Gather(sin, positions)
      cosines = Concat <axis=1> (c, s) sines = Concat <axis=1> (s, c) {1}
      v4 = Reshape(v, heads) vt = Transpose <perm=[0,2,1,3]> (v4)
      keys{2} = Concat <axis=-2> (past_k, kr) values{2} = Concat <axis=-2> (past_v, vt)
      k5 = Unsqueeze(keys{2}, third) k6 = Expand(k5, twice) k7 = Reshape(k6, all) k8 = Transpose <perm=[0,1,3,2]> (k7)
      v5 = Unsqueeze(values{2}, third) v6 = Expand(v5, twice) v7 = Reshape(v6, all)
      every = Range(zero, total, one) own = Unsqueeze(positions, second) sees = LessOrEqual(every, own)
      penalty = Where(sees, none, hidden) scores = MatMul(qr, k8) masked = Add(scores, penalty) w = Softmax(masked)
      o = MatMul(w, v7) y{2} = Transpose <perm=[0,2,1,3]> (o))",
             kPositions, turned, suffix);
}

constexpr const char* kSpelledOutConstants = R"(, int64 two = {2}, int64[1] third = {2},
    int64[4] heads = {0,0,-1,8}, int64[3] twice = {2,1,1}, int64[4] all = {0,4,-1,8},
    float none = {0}, float hidden = {-3e38})";

class Decoding {
 public:
  explicit Decoding(const std::string& text, int64_t batch = 1)
      : plain_(module_of(text)), executor_(module_of(text), {}), batch_(batch) {
    inline_functions(plain_);
    state_.carry(0, 0);
    state_.carry(1, 1);
    restart();
  }

  std::string kernels() { return kernels_in(executor_.usual_program().plan()); }
  const State& state() const { return state_; }
  const std::vector<Value>& expected() const { return expected_; }

  void restart() {
    expected_.assign(2, Tensor(DType::Float32, {batch_, 2, 0, 8}));
    seen_ = 0;
  }

  /// Reads that many tokens, of which the last `padding` in the mask are none, and checks the
  /// result. Returns how often the run allocated.
  int64_t read(int64_t tokens, int64_t padding = 0) {
    const int64_t total = seen_ + tokens;
    Ints mask(batch_ * total, 1);
    std::fill(mask.end() - padding, mask.end(), 0);
    std::vector<NamedValue> inputs = {{"x", random_floats({batch_, tokens, 32}, total)},
                                      {"mask", tensor_of({batch_, total}, mask)}};
    if (seen_ == 0)
      inputs.insert(inputs.end(), {{"past_k", expected_[0]}, {"past_v", expected_[1]}});
    const int64_t before = allocations();
    executor_.run(state_, inputs, outputs_);
    const int64_t count = allocations() - before;
    expected_ =
        interpret(*plain_.graph, {expected_[0], expected_[1], inputs[0].value, inputs[1].value});
    EXPECT_THAT(outputs_[2].value, agrees_with(expected_[2], {1e-4, 1e-4})) << "after " << seen_;
    seen_ = total;
    return count;
  }

  void check_caches() const {
    for (const size_t i : {0, 1})
      EXPECT_THAT(state_.carried(i), agrees_with(expected_[i], {1e-4, 1e-4}));
  }

  void fail_on_a_wrong_mask() {
    const std::vector<NamedValue> inputs = {{"x", random_floats({batch_, 1, 32})},
                                            {"mask", Tensor(DType::Int64, {batch_, seen_ + 1})}};
    EXPECT_THAT([&] { executor_.run(state_, inputs, outputs_); }, is_refused("out of range"));
  }

 private:
  static Module module_of(const std::string& text) {
    Module module = parse(text);
    give_weights(module, 4);
    return module;
  }

  Module plain_;
  Executor executor_;
  State state_ = executor_.new_state();
  int64_t batch_;
  int64_t seen_ = 0;
  std::vector<Value> expected_;
  std::vector<NamedValue> outputs_;
};

void expect_tokens_to_allocate_nothing(const std::string& model, int64_t batch = 1) {
  SCOPED_TRACE(model);
  Decoding decoding(model, batch);
  EXPECT_THAT(decoding.kernels(),
              testing::ContainsRegex("Rotary.* Rotary.* Append Append .*Attention<in place>"));
  decoding.read(30);
  decoding.read(17);
  // The first makes a buffer for its result, and the second a list of such buffers.
  decoding.read(1);
  decoding.read(1);
  for (int token = 0; token < 30; ++token) EXPECT_EQ(decoding.read(1), 0);
  decoding.check_caches();
}

TEST(Cache, ATokenOfGroupQueryAttentionAllocatesNothing) {
  expect_tokens_to_allocate_nothing(grouped());
  expect_tokens_to_allocate_nothing(
      grouped(", local_window_size=9, softcap=2.0, rotary_interleaved=1"), 2);
}

TEST(Cache, ATokenOfTheStandardOperatorAllocatesNothing) {
  expect_tokens_to_allocate_nothing(standard());
}

TEST(Cache, ATokenOfAPlainExportAllocatesNothing) {
  expect_tokens_to_allocate_nothing(decoder(spelled_out(), kSpelledOutConstants), 2);
}

TEST(Cache, ATokenInABranchAllocatesNothing) {
  expect_tokens_to_allocate_nothing(decoder(
      str(R"(sums = ReduceSum <keepdims=0> (mask, second) length = Gather(sums, zero) is_long = Greater(length, thirty)
        keys, values, y = If(is_long) <then_branch = later () => (keys1, values1, y1) {{ {} }},
                                       else_branch = first () => (keys2, values2, y2) {{ {} }}>)",
          spelled_out("1"), spelled_out("2")),
      std::string(kSpelledOutConstants) + ", int64 thirty = {30}"));
}

TEST(Cache, APaddedSequenceGoesOnFromItsOwnEnd) {
  Decoding decoding(grouped(), 2);
  decoding.read(6, 4);
  for (int token = 0; token < 3; ++token) decoding.read(1, 4);
  decoding.check_caches();
}

TEST(Cache, ItMovesWhenItsRoomIsFull) {
  // So many sequences leave room for only 64 rows at first.
  Decoding decoding(grouped(), 1024);
  for (const int64_t tokens : {2, 30, 32, 1, 1}) decoding.read(tokens);
  decoding.check_caches();
}

TEST(Cache, ItOutlivesARefusalAndCanStartAgain) {
  Decoding decoding(grouped());
  decoding.read(5);
  decoding.check_caches();
  decoding.fail_on_a_wrong_mask();
  decoding.read(1);
  decoding.check_caches();
  decoding.restart();
  decoding.read(2);
  decoding.read(1);
  decoding.check_caches();
}

TEST(Cache, OtherReadersGetItWithoutSpareRows) {
  for (const char* cache : {"past_k", "keys"}) {
    std::string model =
        decoder(spelled_out("1") + str(R"( keys = Identity(keys1) values = Identity(values1)
        sum = ReduceSum({}) y = Add(y1, sum))",
                                       cache),
                kSpelledOutConstants);
    Decoding decoding(model, 2);
    EXPECT_THAT(decoding.kernels(), HasSubstr("Append"));
    for (const int64_t tokens : {3, 1, 1}) decoding.read(tokens);
    decoding.check_caches();
  }
}

TEST(Cache, TheGraphAsWrittenGetsItWithoutSpareRows) {
  // A computed size of 0 means "copy", which the fast path has ruled out.
  Decoding decoding(
      decoder(spelled_out("1") + R"( keys = Identity(keys1) values = Identity(values1)
      fewer = Sub(added, one) squared = Mul(fewer, fewer) lead = Min(squared, one) natural = Max(lead, zero)
      list = Unsqueeze(natural, first) target = Concat <axis=0> (list, rest) y = Reshape(y1, target))",
              std::string(kSpelledOutConstants) + ", int64[1] first = {0}, int64[1] rest = {-1}"));
  const Messages messages;
  for (const int64_t tokens : {3, 1, 2, 1}) decoding.read(tokens);
  EXPECT_THAT(messages.lines, testing::Contains(HasSubstr("running the graph as written")));
  decoding.check_caches();
}

TEST(Cache, OneThatPassesThroughIsNotCopied) {
  Executor executor(parse("g (float[2,n] past, float[2,n] x) => (present, y) { present = "
                          "Identity(past) y = Add(past, x) }"),
                    {});
  State state = executor.new_state();
  state.carry(0, 0);
  std::vector<NamedValue> inputs = inputs_of(executor.graph(), {{2, 5}, {2, 5}});
  std::vector<NamedValue> outputs;
  executor.run(state, inputs, outputs);
  const void* place = state.carried(0).tensor().data();
  executor.run(state, std::span(inputs).last(1), outputs);
  EXPECT_EQ(state.carried(0).tensor().data(), place);
  EXPECT_THAT(state.carried(0), agrees_with(inputs[0].value));
}

}  // namespace
}  // namespace onnxkit::test
