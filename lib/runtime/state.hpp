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
  /// something appended, it grows in place: always if the axes in front have size 1, and otherwise
  /// if only attention reads it.
  void carry(size_t output, size_t input);

  /// The value of the n-th of those. A cache of several heads is copied for this.
  const Value& carried(size_t index) const { return carried_.at(index).kept.dense(); }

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
    CarriedValue kept{};
  };

  void enter(const Program& program, Frame& frame);
  bool buffers_overlap(std::span<const NamedValue> outputs);
  void connect(Carried& carried, Frame& frame);
  void deliver_results(Frame& frame, bool overlaps, std::span<NamedValue> outputs,
                       ThreadPool& pool);

  std::map<const Program*, Frame> frames_;
  /// The program whose symbols are in `run_state`.
  const Program* current_ = nullptr;
  std::vector<Carried> carried_;
  /// For each of the model's inputs, its slot in the current program.
  std::vector<Plan::Index> input_slots_;
  /// For each output, whether the caller or a carried value must be given it.
  std::vector<bool> is_wanted_;
  struct Buffer {
    const char *begin, *end;
    bool is_output;
  };
  std::vector<Buffer> buffers_;
};

}  // namespace onnxkit
