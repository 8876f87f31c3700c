#include "generate/language_model.hpp"

#include <chrono>

#include "core/text.hpp"
#include "generate/sampler.hpp"

namespace onnxkit {
namespace {

/// Adds each new token to a generation, with its time, and hands its text on.
class Transcript {
 public:
  Transcript(const Tokenizer& tokenizer, const TextHandler& on_text)
      : tokenizer_(tokenizer), on_text_(on_text), stream_(tokenizer) {}

  Generation made;

  /// These two return whether the handler wants more.
  bool poll() const { return !on_text_ || on_text_({}); }
  bool add(int64_t token) {
    const std::chrono::duration<double, std::milli> elapsed = Clock::now() - start_;
    if (made.tokens.empty()) {
      made.prompt_ms = elapsed.count();
    } else {
      made.ms_per_token =
          (elapsed.count() - made.prompt_ms) / static_cast<double>(made.tokens.size());
    }
    made.tokens.push_back(token);
    return !on_text_ || on_text_(stream_.push(token));
  }

  Generation end(Ending ending) {
    if (const std::string rest = stream_.finish(); !rest.empty()) on_text_(rest);
    made.text = tokenizer_.decode(made.tokens);
    made.ending = ending;
    return std::move(made);
  }

 private:
  using Clock = std::chrono::steady_clock;

  const Tokenizer& tokenizer_;
  const TextHandler& on_text_;
  TextStream stream_;
  Clock::time_point start_ = Clock::now();
};

void in_file(const Path& path, FunctionRef<void()> work) {
  with_context([&] { return file_label(path); }, work);
}

}  // namespace

LanguageModel::LanguageModel(const ModelFiles& files, FunctionRef<Module(const Path&)> load,
                             const Execution& execution)
    : config_(ModelConfig::read(files)), tokenizer_(Tokenizer::load(files.tokenizer())) {
  if (config_.end_token_text) {
    if (const auto id = tokenizer_.id_of(*config_.end_token_text)) config_.end_tokens = {*id};
  }
  const Module decoder = load(files.decoder());
  in_file(files.decoder(), [&] { decoder_.emplace(decoder.clone(), config_, execution); });
  if (!needs_encoder(*decoder.graph, config_)) return;

  if (!config_.start_token) {
    throw Error("no config file gives the decoder_start_token_id of this encoder-decoder",
                "put the model's config.json beside it");
  }
  const Path encoder_file = files.encoder();
  Module encoder = load(encoder_file);
  in_file(encoder_file, [&] { encoder_.emplace(std::move(encoder), config_, execution); });
  if (input_for(Role::EncoderProjection, *decoder.graph, config_) != nullptr)
    in_file(files.decoder(), [&] { projector_.emplace(decoder.clone(), config_, execution); });
}

Ints LanguageModel::tokenise(std::string_view prompt) const {
  require(!prompt.empty(), "the prompt is empty");
  Ints tokens = tokenizer_.encode(prompt);
  require(!tokens.empty(), "the tokenizer makes no tokens of the prompt");
  if (const auto context = decoder_->interface().context;
      context && std::ssize(tokens) > *context) {
    throw Error(str("the prompt has {}, but the model's context holds {}",
                    plural(std::ssize(tokens), "token"), with_commas(*context)),
                "shorten the prompt");
  }
  return tokens;
}

Encoded LanguageModel::encode(std::span<const int64_t> prompt) {
  Encoded encoded{.states = encoder_->states_for(prompt)};
  if (projector_) projector_->add_projections(encoded, *config_.start_token);
  return encoded;
}

Generation LanguageModel::generate(std::string_view prompt, const GenerateOptions& options,
                                   const TextHandler& on_text) {
  require(options.max_tokens >= 0, "the most tokens to generate must be 0 or more");
  Sampler sampler(options.sampling);
  Transcript transcript(tokenizer_, on_text);
  const Ints& prompt_tokens = transcript.made.prompt_tokens = tokenise(prompt);
  Decoding decoding(*decoder_, encoder_ ? encode(prompt_tokens) : Encoded{});

  std::span<const int64_t> unread = prompt_tokens;
  if (encoder_) unread = {&*config_.start_token, 1};
  for (int count = 0; count < options.max_tokens; ++count) {
    if (decoding.is_full()) return transcript.end(Ending::ContextFull);
    for (unread = decoding.read(unread); !unread.empty(); unread = decoding.read(unread)) {
      if (!transcript.poll()) return transcript.end(Ending::Stopped);
    }
    const bool is_forced = count == 0 && encoder_ && config_.forced_first_token;
    const int64_t token = is_forced ? *config_.forced_first_token : sampler.pick(decoding.logits());
    const bool goes_on = transcript.add(token);
    if (!options.ignore_eos && std::ranges::count(config_.end_tokens, token) > 0)
      return transcript.end(Ending::EndToken);
    if (!goes_on) return transcript.end(Ending::Stopped);
    unread = std::span(transcript.made.tokens).last(1);
  }
  return transcript.end(Ending::MaxTokens);
}

}  // namespace onnxkit
