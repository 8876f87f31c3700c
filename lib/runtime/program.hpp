// A model that is ready to run. It never changes, so any number of states can share it.
#pragma once

#include <compare>

#include "graph/input_axes.hpp"
#include "graph/module.hpp"
#include "lowering/lower.hpp"
#include "runtime/plan.hpp"

namespace onnxkit {

/// What sets a program apart from the model's other ones.
struct Variant {
  /// For each input: whether it is given, and what the model leaves open of its type.
  struct Input {
    bool is_given = false;
    DType dtype = DType::Undefined;
    int64_t axes = -1;
    auto operator<=>(const Input&) const = default;
  };
  std::vector<Input> inputs;
  /// For each name that several axes share: whether their sizes differ.
  std::vector<bool> apart;
  bool as_written = false;
  auto operator<=>(const Variant&) const = default;
};

class Program {
 public:
  /// Takes a module whose functions are inlined. The plain engine leaves it as written, and only
  /// the fastest lowers it.
  Program(Module module, Engine engine, const LoweringOptions& options);

  const Graph& graph() const { return *module_.graph; }
  const Plan& plan() const { return plan_; }
  /// Where each size that its formulas and guards mention comes from.
  const std::map<std::string, InputAxis>& symbols() const { return symbols_; }

 private:
  Module module_;
  Plan plan_;
  std::map<std::string, InputAxis> symbols_;
};

}  // namespace onnxkit
