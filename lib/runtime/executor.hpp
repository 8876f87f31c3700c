// Load, plan, run.
#pragma once

#include <list>
#include <mutex>

#include "kernels/thread_pool.hpp"
#include "runtime/plan.hpp"
#include "runtime/program.hpp"

namespace onnxkit {

struct Execution {
  Engine::Kind engine = Engine::Fastest;
  int threads = 1;
  /// Whether preparation that takes longer than it saves in one run is worth it.
  bool repeated = false;
  /// Seconds for each run; 0 for no limit.
  double time_limit = 0;
};

/// Runs a model, for any number of callers at once.
class Executor {
 public:
  /// Refuses a model that is invalid or has unsupported operators.
  Executor(Module module, const Execution& execution);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor();

  /// The graph as it was given, with its functions inlined.
  const Graph& graph() const { return *source_.graph; }
  int threads() const { return pool_.size(); }

  /// Inputs that have a default may be left out. Tensors in `outputs` are reused if they fit.
  void run(std::span<const NamedValue> inputs, std::vector<NamedValue>& outputs,
           Profile* profile = nullptr);
  std::vector<NamedValue> run(std::span<const NamedValue> inputs);

 private:
  struct Workspace;

  void bind(std::span<const NamedValue> inputs, Workspace& workspace) const;
  const Program& program_for(const std::vector<bool>& given, std::span<const Value> values,
                             bool as_written);
  void execute(Workspace& workspace, std::span<NamedValue> outputs, Profile* profile);

  Module source_;
  Execution execution_;
  ThreadPool pool_;
  std::mutex mutex_;
  /// One for each choice of overridden defaults and each typing of untyped inputs.
  std::map<std::string, Program> programs_;
  std::list<Workspace> idle_;
};

}  // namespace onnxkit
