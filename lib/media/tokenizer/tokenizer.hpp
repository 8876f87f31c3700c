// Text to ids and back, by the rules of a tokenizer.json and with Hugging Face's results.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onnxkit {

/// It never changes, so copies are cheap and threads may share one.
class Tokenizer {
 public:
  /// Errors name the file.
  static Tokenizer load(const std::filesystem::path& path);
  static Tokenizer parse(std::string_view json);

  /// With the template's special tokens. Refuses text that is not UTF-8.
  std::vector<int64_t> encode(std::string_view text) const;
  /// Without special tokens. An unknown id gives nothing.
  std::string decode(std::span<const int64_t> ids) const;
  std::optional<int64_t> id_of(std::string_view token) const;

 private:
  friend class TextStream;
  struct Rules;
  explicit Tokenizer(std::shared_ptr<const Rules> rules) : rules_(std::move(rules)) {}

  std::shared_ptr<const Rules> rules_;
};

/// Decodes ids as they come. The pieces add up to `Tokenizer::decode` of them all.
class TextStream {
 public:
  explicit TextStream(const Tokenizer& tokenizer);
  TextStream(TextStream&& other) noexcept;
  TextStream& operator=(TextStream&& other) noexcept;
  ~TextStream();

  /// The whole characters that no later id can change; perhaps none.
  std::string push(int64_t id);
  /// What was held back. The next id starts a new text.
  std::string finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace onnxkit
