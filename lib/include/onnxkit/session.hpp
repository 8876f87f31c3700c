// Running a model.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "onnxkit/model.hpp"

namespace onnxkit {

enum class Backend : std::uint8_t {
  /// The fastest kernel for each node.
  Auto,
  /// Every matrix product and convolution through OpenBLAS.
  OpenBlas,
  /// The graph as written, with plain kernels.
  Reference,
};

enum class Precision : std::uint8_t {
  /// The fastest kernels whose error is of the order that the model's own types give.
  F32,
  /// Every product as the graph spells it: no Winograd convolutions, no added rounding.
  Exact,
  /// Products round their operands to bfloat16 and add in float32, if the processor can; else F32.
  BF16,
};

struct SessionOptions {
  Backend backend = Backend::Auto;
  /// 0 takes the cores that the process may use.
  int threads = 0;
  /// Tensors to give in place of the outputs; inner ones too.
  std::vector<std::string> tensors{};
  /// A run that is still going after this many seconds ends in an Error, at its next node. 0 is no
  /// limit.
  double timeout = 0;
  /// Skips preparation that pays only over several runs.
  bool single_run = false;
  Precision precision = Precision::F32;
};

/// A model that is loaded and ready to run. Several threads may call it at once.
class ONNXKIT_API Session {
 public:
  /// Refuses a model that is invalid or has unsupported operators.
  explicit Session(const Model& model, const SessionOptions& options = {});

  /// Each input needs its declared type. Those with a default may be left out.
  std::vector<NamedValue> run(const std::vector<NamedValue>& inputs) const;

  /// The same into `outputs`. If each of its entries has an output's name, they keep their places,
  /// and the other outputs are appended; otherwise it takes the model's order. A tensor that is in
  /// its place, with the right type and shape, is overwritten; so it may be the caller's own
  /// buffer, or the last run's result. After an Error its contents are unspecified.
  void run(const std::vector<NamedValue>& inputs, std::vector<NamedValue>& outputs) const;

 private:
  friend class Stream;
  struct State;
  std::shared_ptr<State> state_;
};

struct Carry {
  std::string output, input;
};

/// A series of runs in which outputs come back as inputs, such as a key-value cache or a recurrent
/// state. They stay inside, and a cache grows in place. One thread at a time may use a stream.
class ONNXKIT_API Stream {
 public:
  Stream(const Session& session, const std::vector<Carry>& carried);
  Stream(Stream&& other) noexcept;
  Stream& operator=(Stream&& other) noexcept;
  ~Stream();

  /// As Session::run, but a carried output is None. Its input may be given, to start from that
  /// value. Otherwise it starts from zeros or, if it grows, empty.
  void run(const std::vector<NamedValue>& inputs, std::vector<NamedValue>& outputs);

 private:
  struct Kept;
  std::unique_ptr<Kept> kept_;
};

}  // namespace onnxkit
