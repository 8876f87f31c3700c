// Trees, vocabularies and the like are read from their attributes once, for all shapes and callers.
#include "lowering/lowering.hpp"

namespace onnxkit {
namespace {

struct Loaded {
  Evaluate evaluate;

  static std::string name() { return "Tables"; }
};

struct LoadedDynamic : Loaded {
  static constexpr int kTraits = Dynamic;
};

}  // namespace

void load_tables(Lowering& lowering) {
  lowering.for_each_plain_node([](Node& node) {
    const auto& load = plain_operator(node).load;
    if (!load) return;
    const Loaded loaded{with_context([&] { return describe(node); }, [&] { return load(node); })};
    if (plain_operator(node).is(Dynamic)) return set_kernel(node, LoadedDynamic{loaded});
    set_kernel(node, loaded);
  });
}

}  // namespace onnxkit
