#include "reports/generation.hpp"

#include "core/text.hpp"
#include "reports/json.hpp"

namespace onnxkit {
namespace {

struct EndingWords {
  std::string_view in_json, remark;
};

constexpr std::array<EndingWords, 4> kEndings = {{{"end_token", ""},
                                                  {"max_tokens", "; --max-tokens allows no more"},
                                                  {"context_full", "; the context is full"},
                                                  {"stopped", "; stopped"}}};

std::string pace(size_t count, std::string_view noun, double tokens, double milliseconds) {
  std::string counted = plural(static_cast<int64_t>(count), noun);
  if (milliseconds <= 0) return counted;
  return str("{} at {:.1f} tokens/s", counted, 1e3 * tokens / milliseconds);
}

}  // namespace

Report generation_report(const Generation& generation) {
  const auto& [prompt, tokens, text, ending, prompt_ms, ms_per_token] = generation;
  const EndingWords words = kEndings.at(static_cast<size_t>(ending));
  return make_report(
      str("{}, {}{}",
          pace(prompt.size(), "prompt token", static_cast<double>(prompt.size()), prompt_ms),
          pace(tokens.size(), "new token", 1, ms_per_token), words.remark),
      {{"prompt_tokens", prompt},
       {"tokens", tokens},
       {"text", text},
       {"ending", words.in_json},
       {"prompt_ms", prompt_ms},
       {"ms_per_token", ms_per_token}});
}

}  // namespace onnxkit
