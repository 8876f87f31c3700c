// Running a model, for any number of callers at once.
#pragma once

#include <list>
#include <mutex>

#include "kernels/thread_pool.hpp"
#include "runtime/inputs.hpp"
#include "runtime/state.hpp"

namespace onnxkit {

struct Execution {
  Engine::Kind engine = Engine::Fastest;
  int threads = 1;
  LoweringOptions lowering{};
  /// Seconds for each run; 0 for no limit.
  double time_limit = 0;
};

/// Picks the program that holds for each run's inputs, and makes it on first need.
class Executor {
 public:
  /// Refuses a model that is invalid or has unsupported operators.
  Executor(Module module, const Execution& execution);

  /// As it was given, with its functions inlined.
  const Module& module() const { return source_; }
  const Graph& graph() const { return *source_.graph; }
  int threads() const { return pool_.size(); }
  /// The program for inputs as they are declared, with all defaults taken. If there can be none,
  /// the one that takes no default and no two sizes as equal.
  const Program& usual_program();

  /// Inputs that have a default may be left out. Tensors in `outputs` are reused if they fit.
  void run(std::span<const NamedValue> inputs, std::vector<NamedValue>& outputs,
           Profile* profile = nullptr);
  std::vector<NamedValue> run(std::span<const NamedValue> inputs);

  /// For a caller who carries values from run to run.
  State new_state() const { return State(random_); }
  void run(State& state, std::span<const NamedValue> inputs, std::vector<NamedValue>& outputs,
           Profile* profile = nullptr);

 private:
  void describe_run(const std::vector<const Value*>& values, Variant& variant) const;
  Module module_for(const Variant& variant) const;
  const Program& program_for(const Variant& variant);
  void note_names_apart(const Variant& variant, const std::vector<const Value*>& values);
  void note_once(const std::string& topic, FunctionRef<std::string()> message);

  Module source_;
  Execution execution_;
  ThreadPool pool_;
  InputBinder binder_;
  std::vector<std::pair<std::string, std::vector<InputAxis>>> shared_names_;
  std::shared_ptr<RandomStream> random_ = std::make_shared<RandomStream>();
  /// Guards those below. It is never held while a message is sent, or a program made.
  std::mutex mutex_;
  std::map<Variant, std::unique_ptr<const Program>> programs_;
  std::list<State> idle_;
  std::set<std::string> noted_;
};

}  // namespace onnxkit
