// The values and the memory with which one plan runs, again and again.
#pragma once

#include "ops/run_state.hpp"
#include "runtime/frame_memory.hpp"

namespace onnxkit {

/// Time spent in one step, summed over runs.
struct StepTime {
  const Node* node = nullptr;
  int64_t macs = 0;
  double seconds = 0;
};
using Profile = std::vector<StepTime>;

class Frame final : public Context {
 public:
  /// `outer` runs the graph around this one, and is at the step that has this plan as a body.
  Frame(const Plan& plan, Engine chosen, RunState& run_state, Frame* outer = nullptr);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame() override = default;

  const Plan& plan() const { return plan_; }
  FrameMemory& memory() { return memory_; }
  Value& slot(Plan::Index index) { return *slots_[index]; }

  /// If the state's sizes are new, checks the guards and evaluates shapes and offsets.
  void fit_to_sizes();
  /// Runs the steps, on the values in the inputs' slots.
  void execute(Profile* profile = nullptr);
  /// Lets go of all that belongs to this run.
  void release();

  std::vector<Value> run(const Graph& subgraph, std::vector<Value> inputs) override;

 private:
  /// What a step keeps between runs.
  struct Task {
    Arguments arguments;
    std::span<Value> outputs;
    Launch launch;
    /// For a foreseen step: whether its outputs and its launch are made for other sizes.
    bool is_stale = true;
    /// For a checked step: its inputs then, with their elements if the shape rule read them.
    std::optional<std::vector<Tensor>> seen;
    bool makes_own_outputs = false;
    std::vector<std::unique_ptr<Frame>> bodies;
  };

  bool may_spend(const Plan::Step& step, Plan::Index slot) const;
  void mark_stale_tasks();
  void run_step(Plan::Index index);
  void run_foreseen(const Plan::Step& step, Task& task);
  void run_branch(const Plan::Step& step, Task& task);
  void write_sizes(const Plan::Step& step, Task& task);
  void apply_rule(const Plan::Step& step, Task& task) const;
  bool grow_in_place(const Plan::Step& step, Task& task);
  void provide_outputs(const Plan::Step& step, Task& task);
  void launch(const Plan::Step& step, Task& task);
  void check_prediction(Plan::Index index) const;
  void time_step(Plan::Index index, StepTime& time);
  Frame& frame_for(const Graph& subgraph);
  std::vector<Value> run_as_body(std::vector<Value> inputs);
  void hand_over(Plan::Index result, Value& receiver);

  const Plan& plan_;
  FrameMemory memory_;
  std::vector<Value> values_;
  /// Into `values_`, or for a capture into an outer frame's.
  std::vector<Value*> slots_;
  /// Captures that nothing reads after this body, which runs only once.
  std::vector<bool> inherits_;
  Value nothing_;
  std::vector<Task> tasks_;
  Plan::Index current_ = 0;
  std::uint64_t sizes_version_ = 0;
  /// The values of the plan's symbols then.
  Ints symbol_values_;
  bool has_lasting_values_ = false;
};

}  // namespace onnxkit
