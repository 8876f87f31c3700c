// From tokens to text. Hugging Face's decoders each turn a whole list of tokens into another. Here
// they are stages of a pipe, which pass text on once it is certain, so a stream never looks back.
#pragma once

#include <functional>
#include <memory>

#include "media/tokenizer/settings.hpp"

namespace onnxkit::tokenizing {

class Stage;

/// The stages from some point on, and the text that comes out of the last.
struct Pipe {
  std::span<const std::unique_ptr<Stage>> stages;
  std::string* text;
  Budget* budget;

  /// A token may come in parts, each of whole characters. After Fuse, all the text is one token.
  void write(std::string_view part) const;
  void end_token() const;
  void write_token(std::string_view token) const {
    write(token);
    end_token();
  }
  void finish() const;

 private:
  Pipe rest() const { return {.stages = stages.subspan(1), .text = text, .budget = budget}; }
};

class Stage {
 public:
  virtual ~Stage() = default;

  virtual void write(std::string_view part, const Pipe& next) = 0;
  virtual void end_token(const Pipe& next) = 0;
  virtual void finish(const Pipe& /*next*/) {}
};

struct Decoder {
  using StageMaker = std::function<std::unique_ptr<Stage>()>;

  explicit Decoder(Settings& file);

  std::vector<StageMaker> stages;
};

/// One text on its way through a decoder.
class Decoding {
 public:
  explicit Decoding(const Decoder& decoder);

  std::string push(std::string_view token);
  std::string finish();

 private:
  std::vector<std::unique_ptr<Stage>> stages_;
  Budget budget_;
};

}  // namespace onnxkit::tokenizing
