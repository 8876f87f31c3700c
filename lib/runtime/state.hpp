// All that a run changes. One caller at a time may use a state.
#pragma once

#include "runtime/frame.hpp"
#include "runtime/program.hpp"

namespace onnxkit {

class State {
 public:
  explicit State(std::shared_ptr<RandomStream> random);

  /// From now on this output stays in the state, and is that input's value whenever a run leaves
  /// the input out. Both count through the model's own lists. If the output is the input with
  /// something appended, it grows in place.
  void carry(size_t output, size_t input);

  /// The value of the n-th of those.
  const Value& carried(size_t index) const { return carried_.at(index).value; }

  RunState run_state;
  /// The run's value for each of the model's inputs; null for one that takes its default.
  std::vector<const Value*> inputs;

  /// The kind of program that they need. It is here so that finding it allocates nothing.
  Variant variant;

  /// Fills the gaps in `inputs` with the values that are carried.
  void add_carried_inputs();

  /// Tensors in `outputs` are overwritten if they have the right type and shape. Throws a
  /// BrokenGuard if the program does not hold for the inputs' sizes.
  void run(const Program& program, Engine engine, std::span<NamedValue> outputs, Profile* profile);

 private:
  struct Carried {
    size_t output, input;
    Value value{};
    /// The memory that `value` begins, if it is the state's own and has room to grow.
    std::shared_ptr<void> memory{};
    int64_t capacity = 0;
  };

  void enter(const Program& program, Frame& frame);
  bool buffers_overlap(std::span<const NamedValue> outputs);
  std::span<char> grow_in_place(Carried& carried, Frame& frame) const;

  std::map<const Program*, Frame> frames_;
  /// The program whose symbols are in `run_state`.
  const Program* current_ = nullptr;
  std::vector<Carried> carried_;
  struct Buffer {
    const char *begin, *end;
    bool is_output;
  };
  std::vector<Buffer> buffers_;
};

}  // namespace onnxkit
