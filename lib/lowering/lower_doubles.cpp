// The costly functions of float64.
#include "kernels/doubles.hpp"
#include "kernels/thread_pool.hpp"
#include "lowering/lowering.hpp"

namespace onnxkit {
namespace {

struct FunctionOfDoubles {
  static constexpr int kTraits = InPlace;
  DoubleFunction function;

  static std::string name() { return "Function<f64>"; }

  void evaluate(const Call& call) const {
    const auto* x = raw<double>(call.in(0));
    auto* y = raw<double>(call.out());
    // In whole cache lines, so that each element takes the same path with any number of threads.
    constexpr int64_t kLine = 8;
    const int64_t count = call.out().size();
    call.context.engine.pool().split(
        ceil_div(count, kLine), 8 * kLine, [&](int64_t first, int64_t last) {
          apply_to_doubles(function, x + first * kLine, y + first * kLine,
                           std::min(last * kLine, count) - first * kLine);
        });
  }
};

}  // namespace

void lower_doubles(Lowering& lowering) {
  using enum DoubleFunction;
  static const std::map<std::string_view, DoubleFunction> functions = {
      {"Exp", Exp}, {"Log", Log}, {"Tanh", Tanh}, {"Sigmoid", Sigmoid}, {"Sin", Sin}, {"Cos", Cos}};
  lowering.for_each_plain_node([](Node& node) {
    const auto found = functions.find(node.op);
    if (found != functions.end() && node.input(0)->type.dtype == DType::Float64)
      set_kernel(node, FunctionOfDoubles{found->second});
  });
}

}  // namespace onnxkit
