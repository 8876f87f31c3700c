// Running a decoder on one token after another, with its cache carried along.
#pragma once

#include "generate/caches.hpp"
#include "generate/feeder.hpp"
#include "runtime/executor.hpp"

namespace onnxkit {

/// How a decoder is to be called, once its graph is prepared.
struct DecoderInterface {
  std::vector<FedInput> feeds{};
  /// Their outputs follow the logits.
  std::vector<Cache> caches{};
  /// The most tokens that it can read in all, if that is known.
  std::optional<int64_t> context{};
  /// The most that it should read in its first run, and in any later one.
  int64_t first_slice = 1, later_slice = 1;
};

class Decoder {
 public:
  /// Refuses a graph that is no decoder with a cache, and says what it lacks.
  Decoder(Module module, const ModelConfig& config, const Execution& execution);

  const DecoderInterface& interface() const { return interface_; }
  Executor& executor() { return executor_; }

 private:
  DecoderInterface interface_;
  Executor executor_;
};

/// A decoder's way through one sequence.
class Decoding {
 public:
  explicit Decoding(Decoder& decoder, const Encoded& encoded = {});

  /// Reads as many of the tokens as go into one run, and returns the rest.
  std::span<const int64_t> read(std::span<const int64_t> tokens);
  /// For the token after those that have been read.
  std::span<const float> logits() const;
  bool is_full() const { return decoder_.interface().context == seen_; }

 private:
  Decoder& decoder_;
  State state_;
  Feeder feeder_;
  std::vector<NamedValue> outputs_;
  int64_t seen_ = 0;
};

}  // namespace onnxkit
