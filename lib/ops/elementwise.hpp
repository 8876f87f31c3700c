// Makes an element-wise operator from its formula.
#pragma once

#include <cmath>

#include "core/strided.hpp"
#include "ops/operator.hpp"

namespace onnxkit {

using SizeFormula = decltype(Operator::on_sizes);

void infer_same_shape(Inference& in);
/// The shape that all inputs broadcast to.
void infer_broadcast(Inference& in);

/// Walks the output and, as operands 1 and up, the broadcast inputs. It is the thread's own, so
/// that a new shape allocates nothing, and holds until the next call.
const Walker& broadcast_walker(const Call& call);

template <class Result, class A, class B, class Formula>
void map_pairs(const Call& call, const Formula& formula) {
  const A* a = call.in(0).as<A>().data();
  const B* b = call.in(1).as<B>().data();
  Result* y = call.out().as<Result>().data();
  broadcast_walker(call).walk([=, &formula](Walker::Run run) {
    for (int64_t i = 0; i < run.length; ++i)
      y[run.offset[0] + i] = formula(a[run.at(1, i)], b[run.at(2, i)]);
  });
}

/// `make_formula` reads the node's attributes, once, and returns the formula.
template <TypeSet Types, class MakeFormula>
Operator unary_with(std::string_view name, MakeFormula make_formula, SizeFormula on_sizes = {}) {
  return {.name = name,
          .types = Types,
          .traits = Widens | Elementwise | InPlace,
          .infer =
              [=](Inference& in) {
                make_formula(in.node);
                infer_same_shape(in);
              },
          .evaluate =
              [=](const Call& call) {
                dispatch_widened<Types>(call.in(0).dtype(), [&]<class T>() {
                  std::ranges::transform(call.in(0).as<T>(), call.out().as<T>().begin(),
                                         make_formula(call.node));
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
          .infer =
              [](Inference& in) {
                in.expect_same_type();
                if (kIsPredicate) in.set_dtype(0, DType::Bool);
                infer_broadcast(in);
              },
          .evaluate =
              [=](const Call& call) {
                dispatch_widened<Types>(call.in(0).dtype(), [&]<class T>() {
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
