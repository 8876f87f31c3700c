#include "generate/decoder.hpp"

#include "support/models.hpp"

namespace onnxkit::test {
namespace {

/// Its logits follow from the mean of all rows so far.
Decoder averaging_decoder() {
  Module module = parse(R"(g (int32[b,n] input_ids, int64[b,t] attention_mask,
      int64[b,n] position_ids, float[b,p,8] past, float[10,8] words, float[700,8] places,
      float[8,10] head) => (logits, present) <int64[1] along = {1}> {
        w = Gather(words, input_ids) p = Gather(places, position_ids) x = Mul(w, p)
        present = Concat <axis=1> (past, x) mean = ReduceMean(present, along) h = Add(x, mean)
        logits = MatMul(h, head) })");
  give_weights(module, 4);
  return {std::move(module), {}, {}};
}

Tensor logits_of(const Decoding& decoding) {
  return vector_of(Floats(decoding.logits().begin(), decoding.logits().end()));
}

TEST(Decoding, APromptGoesInSlices) {
  Decoder decoder = averaging_decoder();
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

}  // namespace
}  // namespace onnxkit::test
