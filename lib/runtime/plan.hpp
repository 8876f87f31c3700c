// The order, lifetimes and aliasing of a graph's run. A plan has formulas where a run has sizes.
#pragma once

#include <map>

#include "ops/operator.hpp"
#include "passes/infer.hpp"
#include "runtime/arena.hpp"

namespace onnxkit {

struct Plan {
  /// Slots, steps and the like are known by their place in the plan's lists.
  using Index = size_t;
  static constexpr Index kNone = -1;
  /// A bit for each of `symbols`. Beyond 64, several share one.
  using SymbolSet = std::uint64_t;
  static SymbolSet set_of(Index symbol) { return SymbolSet{1} << symbol % 64; }

  /// Holds one value of the graph.
  struct Slot {
    enum Source : std::uint8_t {
      Constant,
      Input,
      /// The value is in a slot of an enclosing graph.
      Capture,
      /// From a step that runs only when sizes change. It is kept from run to run.
      Lasting,
      Computed,
    };
    const Edge* edge;
    Source source;
    /// Its shape among `shapes`, if that follows from the inputs' sizes.
    Index shape = kNone;
    /// Its place in the arena. Without one, a step's result gets memory of its own.
    Index tenant = kNone;
    /// The result of the graph that is written here, and so may go straight to its destination.
    Index result = kNone;
    /// Whether some value may still refer to its memory after the last step that reads it.
    bool escapes = false;
    /// Whether all that reads it can do with a cache that has spare rows.
    bool takes_spare_rows = true;
  };

  struct Step {
    enum Kind : std::uint8_t {
      /// The output is a list of sizes, which the plan has as formulas.
      Sizes,
      /// Formulas give the outputs' shapes, and guards have made the shape rule's checks.
      Foreseen,
      /// The shape rule runs whenever the inputs differ from last time in what it looks at.
      Checked,
      /// The operator allocates its outputs.
      Free,
      /// An If, whose bodies write their results straight to where its own go.
      Branch,
    };
    const Node* node;
    const Operator* op;
    Kind kind;
    /// For a foreseen step: the sizes that its shapes and its launch depend on.
    SymbolSet symbols = 0;
    /// kNone for one that is left out, or not needed.
    std::vector<Index> inputs{};
    /// The others follow it.
    Index first_output = kNone;
    /// The input whose memory the output takes over, as a view or to overwrite it.
    Index shares = kNone;
    /// The slots that nothing reads afterwards.
    std::vector<Index> ends{};
    /// Of those, the ones that it reads only once, and may use up.
    std::vector<Index> spends{};
    /// One for each of the node's subgraphs.
    std::vector<Plan> bodies{};
    /// The slots of the edges that those capture.
    std::map<const Edge*, Index> captured{};

    bool makes_own_outputs() const { return kind == Free || kind == Branch; }
  };

  /// With `inferred`, the plan relies on the graph's facts and guards. Without, on nothing.
  static Plan of(const Graph& graph, const Inferred* inferred);

  const Graph* graph = nullptr;
  bool relies_on_facts = false;
  std::vector<Slot> slots;
  /// Each once, however many slots have it.
  std::vector<Dims> shapes;
  /// The names of the sizes that foreseen steps depend on.
  Strings symbols;
  /// Those that make lasting values come first.
  std::vector<Step> steps;
  Index lasting_steps = 0;
  /// Slots. The inputs are the first ones, in their order.
  std::vector<Index> results;
  /// Whether each result has memory that is new in each run, and that no other result has.
  std::vector<bool> owns_result;
  std::map<const Edge*, Index> captures;
  /// The first slot of each of the arena's tenants.
  std::vector<Index> tenants;
  ArenaLayout layout;
};

}  // namespace onnxkit
