#include "generate/decoder.hpp"

#include "support/allocations.hpp"
#include "support/models.hpp"

namespace onnxkit::test {
namespace {

/// One layer of attention, with two heads.
Decoder tiny_decoder() {
  Module module = parse(R"(g (int32[b,n] input_ids, int64[b,n] position_ids,
      float[b,2,p,16] past_key, float[b,2,p,16] past_value,
      float[10,32] words, float[700,32] places, float[32,10] head)
      => (logits, present_key, present_value) {
        w = Gather(words, input_ids) p = Gather(places, position_ids) x = Add(w, p)
        h, present_key, present_value = Attention <is_causal=1, q_num_heads=2, kv_num_heads=2>
            (x, x, w, , past_key, past_value)
        logits = MatMul(h, head) })",
                        23);
  give_weights(module, 4);
  return {std::move(module), {}, {}};
}

Tensor logits_of(const Decoding& decoding) {
  return vector_of(Floats(decoding.logits().begin(), decoding.logits().end()));
}

TEST(Decoding, APromptGoesInSlices) {
  Decoder decoder = tiny_decoder();
  Ints prompt(600);
  for (size_t i = 0; i < prompt.size(); ++i) prompt[i] = i * i % 10;
  Decoding sliced(decoder);
  Ints left;
  for (std::span<const int64_t> unread = prompt; !unread.empty(); left.push_back(unread.size()))
    unread = sliced.read(unread);
  EXPECT_THAT(left, testing::ElementsAre(344, 88, 0));
  Decoding single(decoder);
  for (const int64_t& token : prompt) single.read({&token, 1});
  EXPECT_THAT(logits_of(sliced), agrees_with(logits_of(single)));
}

TEST(Decoding, ANewTokenAllocatesNothing) {
  Decoder decoder = tiny_decoder();
  Decoding decoding(decoder);
  const Ints prompt(100, 3);
  const std::span token = std::span(prompt).first(1);
  decoding.read(prompt);
  for (int settling = 0; settling < 2; ++settling) decoding.read(token);
  const int64_t before = allocations();
  for (int count = 0; count < 20; ++count) decoding.read(token);
  EXPECT_EQ(allocations(), before);
}

}  // namespace
}  // namespace onnxkit::test
