// Makes an element-wise operator from its formula.
#pragma once

#include <cmath>

#include "core/strided.hpp"
#include "core/vectorised.hpp"
#include "ops/operator.hpp"

namespace onnxkit {

using SizeFormula = decltype(Operator::on_sizes);

void infer_same_shape(Inference& in);
/// The shape that all inputs broadcast to.
void infer_broadcast(Inference& in);
void infer_same_type_broadcast(Inference& in);

/// Walks the output and, as operands 1 and up, the broadcast inputs, whose steps are 0 or 1. The
/// threads share the runs.
void walk_broadcast(const Call& call, FunctionRef<void(const Walker::Run&)> visit);

/// Shares the positions below `count` among the threads.
void split_elements(const Call& call, int64_t count, FunctionRef<void(int64_t, int64_t)> visit);

template <class Result, class T, class Formula>
void map_elements(const Call& call, const Formula& formula) {
  // The compiler has vectors of bytes, but none of bools.
  using Source = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
  const auto* x = raw<Source>(call.in(0));
  Result* y = call.out().as<Result>().data();
  split_elements(call, call.out().size(), [&](int64_t first, int64_t last) {
    vectorised([=] {
      for (int64_t i = first; i < last; ++i) y[i] = formula(x[i]);
    });
  });
}

template <class Result, class A, class B, class Formula>
void map_pairs(const Call& call, const Formula& formula) {
  const A* left = call.in(0).as<A>().data();
  const B* right = call.in(1).as<B>().data();
  Result* results = call.out().as<Result>().data();
  walk_broadcast(call, [&](const Walker::Run& run) {
    vectorised(
        [=, a = left + run.offset[1], b = right + run.offset[2], y = results + run.offset[0]] {
          if (run.step[1] == run.step[2]) {
            for (int64_t i = 0; i < run.length; ++i) y[i] = formula(a[i], b[i]);
          } else if (run.step[1] == 1) {
            const B fixed = *b;
            for (int64_t i = 0; i < run.length; ++i) y[i] = formula(a[i], fixed);
          } else {
            const A fixed = *a;
            for (int64_t i = 0; i < run.length; ++i) y[i] = formula(fixed, b[i]);
          }
        });
  });
}

/// As `dispatch_widened`, and for the common narrow ones of `Types` too.
template <TypeSet Types, class Work>
void dispatch_elements(DType dtype, const Work& work) {
  if constexpr (Types.contains(DType::Int32)) {
    if (dtype == DType::Int32) return work.template operator()<std::int32_t>();
  }
  if constexpr (Types.contains(DType::UInt8)) {
    if (dtype == DType::UInt8) return work.template operator()<std::uint8_t>();
  }
  dispatch_widened<Types>(dtype, work);
}

/// `make_formula` reads the node's attributes, once, and returns the formula.
template <TypeSet Types, class MakeFormula>
Operator unary_with(std::string_view name, MakeFormula make_formula, SizeFormula on_sizes = {}) {
  return {.name = name,
          .types = Types,
          .traits = Widens | Elementwise | InPlace,
          .unwidened = kCommonNarrow,
          .infer =
              [=](Inference& in) {
                make_formula(in.node);
                infer_same_shape(in);
              },
          .evaluate =
              [=](const Call& call) {
                dispatch_elements<Types>(call.in(0).dtype(), [&]<class T>() {
                  map_elements<T, T>(call, make_formula(call.node));
                });
              },
          .on_sizes = std::move(on_sizes)};
}

template <TypeSet Types, class Formula>
Operator unary(std::string_view name, Formula formula, SizeFormula on_sizes = {}) {
  return unary_with<Types>(name, [=](const Node&) { return formula; }, std::move(on_sizes));
}

/// A formula that returns bool makes a boolean tensor; any other keeps the inputs' type.
template <TypeSet Types, class Formula>
Operator binary(std::string_view name, Formula formula, SizeFormula on_sizes = {}) {
  constexpr bool kIsPredicate = std::is_same_v<decltype(formula(int64_t{}, int64_t{})), bool>;
  return {.name = name,
          .inputs = {2},
          .types = Types,
          .traits = Widens | Elementwise | InPlace,
          .unwidened = kCommonNarrow,
          .infer =
              [](Inference& in) {
                in.expect_same_type();
                if (kIsPredicate) in.set_dtype(0, DType::Bool);
                infer_broadcast(in);
              },
          .evaluate =
              [=](const Call& call) {
                dispatch_elements<Types>(call.in(0).dtype(), [&]<class T>() {
                  map_pairs<std::conditional_t<kIsPredicate, bool, T>, T, T>(call, formula);
                });
              },
          .on_sizes = std::move(on_sizes)};
}

/// A formula on two symbolic sizes.
template <class Formula>
SizeFormula on_pair(Formula formula) {
  return [=](const Node&, const Dims& x) -> std::optional<Dim> { return formula(x[0], x[1]); };
}

}  // namespace onnxkit
