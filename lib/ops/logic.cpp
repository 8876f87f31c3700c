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

/// A lookup, since a branch on a mask is hard to predict.
template <class T>
void choose_by_address(const Walker::Run& run, const bool* condition, const T* a, const T* b,
                       T* y) {
  for (int64_t i = 0; i < run.length; ++i) {
    const std::array choices = {b + run.at(3, i), a + run.at(2, i)};
    y[run.offset[0] + i] = *choices[condition[run.at(1, i)] ? 1 : 0];
  }
}

template <class Bits>
void choose_by_mask(const Walker::Run& run, const std::uint8_t* condition, const Bits* a,
                    const Bits* b, Bits* y) {
  const auto choose = [&]<int64_t StepA, int64_t StepB>() {
    vectorised([=, length = run.length] {
      for (int64_t i = 0; i < length; ++i) {
        const Bits mask = condition[i] != 0 ? ~Bits{0} : 0;
        y[i] = (a[i * StepA] & mask) | (b[i * StepB] & ~mask);
      }
    });
  };
  if (run.step[2] == 0 && run.step[3] == 0) return choose.template operator()<0, 0>();
  if (run.step[2] == 0) return choose.template operator()<0, 1>();
  if (run.step[3] == 0) return choose.template operator()<1, 0>();
  choose.template operator()<1, 1>();
}

void evaluate_where(const Call& call) {
  const Tensor& condition = call.in(0);
  const Tensor& a = call.in(1);
  const Tensor& b = call.in(2);
  Tensor& y = call.out();
  dispatch_width(y.dtype(), [&]<class T>() {
    walk_broadcast(call, [&](const Walker::Run& run) {
      if constexpr (sizeof(T) <= sizeof(int64_t)) {
        using Bits = BitsOf<T>;
        if (run.step[1] == 1) {
          return choose_by_mask(run, raw<std::uint8_t>(condition) + run.offset[1],
                                raw<Bits>(a) + run.offset[2], raw<Bits>(b) + run.offset[3],
                                raw<Bits>(y) + run.offset[0]);
        }
      }
      choose_by_address(run, raw<bool>(condition), raw<T>(a), raw<T>(b), raw<T>(y));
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
      binary<kBool>(
          "And", [](bool a, bool b) { return a && b; }, on_pair(std::multiplies{})),
      binary<kBool>(
          "Or", [](bool a, bool b) { return a || b; },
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
