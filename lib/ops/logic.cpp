// Comparisons, boolean operators and Where.
#include "ops/elementwise.hpp"
#include "ops/families.hpp"

namespace onnxkit {
namespace {

std::optional<Dim> decided(bool surely, bool surely_not) {
  return surely || surely_not ? std::optional<Dim>(surely) : std::nullopt;
}

std::optional<Dim> sizes_equal(const Dim& a, const Dim& b) { return decided(a == b, differ(a, b)); }
std::optional<Dim> size_less(const Dim& a, const Dim& b) {
  return decided(at_most(a + 1, b), at_most(b, a));
}
std::optional<Dim> size_at_most(const Dim& a, const Dim& b) { return size_less(a, b + 1); }
std::optional<Dim> size_greater(const Dim& a, const Dim& b) { return size_less(b, a); }
std::optional<Dim> size_at_least(const Dim& a, const Dim& b) { return size_at_most(b, a); }

void infer_where(Inference& in) {
  in.expect_same_type(1);
  in.set_dtype(0, in.dtype(1));
  infer_broadcast(in);
}

void evaluate_where(const Call& call) {
  const bool* condition = call.in(0).as<bool>().data();
  dispatch_width(call.out().dtype(), [&]<class T>() {
    const T* a = raw<T>(call.in(1));
    const T* b = raw<T>(call.in(2));
    T* y = raw<T>(call.out());
    broadcast_walker(call).walk([=](Walker::Run run) {
      for (int64_t i = 0; i < run.length; ++i) {
        // A lookup, since a branch on a mask is hard to predict.
        const std::array choices = {b + run.at(3, i), a + run.at(2, i)};
        y[run.offset[0] + i] = *choices[condition[run.at(1, i)] ? 1 : 0];
      }
    });
  });
}

std::optional<Dim> choose_size(const Node& /*node*/, const Dims& x) {
  if (x[0].is_number() || x[1] == x[2]) return x[0] != 0 ? x[1] : x[2];
  return std::nullopt;
}

}  // namespace

Operators logic_operators() {
  return {
      binary<kNumbers | kBool | kStrings>("Equal", std::equal_to{}, on_pair(sizes_equal)),
      binary<kNumbers>("Less", std::less{}, on_pair(size_less)),
      binary<kNumbers>("LessOrEqual", std::less_equal{}, on_pair(size_at_most)),
      binary<kNumbers>("Greater", std::greater{}, on_pair(size_greater)),
      binary<kNumbers>("GreaterOrEqual", std::greater_equal{}, on_pair(size_at_least)),
      binary<kBool>("And", std::logical_and{}, on_pair(std::multiplies{})),
      binary<kBool>("Or", std::logical_or{},
                    on_pair([](const Dim& a, const Dim& b) { return a + b - a * b; })),
      binary<kBool>("Xor", std::not_equal_to{}),
      unary<kBool>("Not", std::logical_not{}, [](const Node&, const Dims& x) { return 1 - x[0]; }),
      {.name = "Where",
       .inputs = {3},
       .types = kBool,
       .traits = Elementwise | InPlace,
       .infer = infer_where,
       .evaluate = evaluate_where,
       .on_sizes = choose_size},
  };
}

}  // namespace onnxkit
