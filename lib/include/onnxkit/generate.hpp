// Generating text with an exported language model.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "onnxkit/report.hpp"
#include "onnxkit/session.hpp"

namespace onnxkit {

/// How each token is picked. The first three apply in their order here.
struct Sampling {
  /// Divides the logits; 0 always takes the likeliest token.
  double temperature = 0;
  /// Keeps this many of the likeliest tokens; 0 keeps all.
  int top_k = 0;
  /// Keeps the fewest of the likeliest tokens that together have this probability.
  double top_p = 1;
  std::uint64_t seed = 0;
};

struct GenerateOptions {
  int max_tokens = 256;
  /// Goes on past the model's end tokens.
  bool ignore_eos = false;
  Sampling sampling{};
};

enum class Ending : std::uint8_t { EndToken, MaxTokens, ContextFull, Stopped };

struct Generation {
  std::vector<std::int64_t> prompt_tokens{};
  /// The new ones, with the end token if it came.
  std::vector<std::int64_t> tokens{};
  /// Their decoding, without special tokens.
  std::string text{};
  Ending ending = Ending::MaxTokens;
  /// The time to the first new token, and the mean for each later one; 0 if there was none.
  double prompt_ms = 0;
  double ms_per_token = 0;
};

/// Gets the text as it comes, in whole UTF-8 characters, and returns whether to go on. It is
/// called after each token and each slice of a long prompt, so the text may be empty.
using TextHandler = std::function<bool(std::string_view text)>;

/// A language model and its tokenizer, ready to run. Several threads may call it at once.
class ONNXKIT_API Generator {
 public:
  /// Takes the folder of an export, or one of the decoders in it.
  explicit Generator(const std::filesystem::path& path, const SessionOptions& options = {});

  /// Refuses a prompt that is empty, or longer than the model's context.
  Generation generate(std::string_view prompt, const GenerateOptions& options = {},
                      const TextHandler& on_text = {}) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Its text is one line: the counts, the speeds, and a limit that cut the generation short.
ONNXKIT_API Report report_on(const Generation& generation);

}  // namespace onnxkit
