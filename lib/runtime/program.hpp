// A model that is loaded for running. It never changes, so any number of runs can share it.
#pragma once

#include "graph/module.hpp"
#include "kernels/product_backends.hpp"

namespace onnxkit {

class Program {
 public:
  /// Takes a module whose functions are inlined. With the plain engine it stays as written.
  Program(Module module, Engine engine, bool runs_repeatedly);

  const Graph& graph() const { return *module_.graph; }

  /// Whether the inputs' sizes keep to what the rewrites assumed. `inputs` follows the graph's.
  bool holds_for(std::span<const Value> inputs) const;

 private:
  Module module_;
  Dims assumed_nonzero_;
};

}  // namespace onnxkit
