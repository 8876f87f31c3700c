// Combining the elements along some axes of a tensor, where they lie.
#pragma once

#include <cmath>
#include <limits>

#include "core/strided.hpp"
#include "core/vectorised.hpp"
#include "kernels/thread_pool.hpp"

namespace onnxkit {

/// Floats are summed as doubles, and integers in 64 bits.
template <class T>
using Wide = std::conditional_t<std::is_floating_point_v<T>, double,
                                std::conditional_t<sizeof(T) == sizeof(int64_t), T, int64_t>>;

/// NaN if either is.
struct Larger {
  template <class T>
  T operator()(T a, T b) const {
    const T larger = a < b ? b : a;
    return std::isnan(b) ? b : larger;
  }
  template <class T>
  static constexpr T kNeutral =
      std::numeric_limits<T>::has_infinity ? -std::numeric_limits<T>::infinity()
                                           : std::numeric_limits<T>::lowest();
};

struct Smaller {
  template <class T>
  T operator()(T a, T b) const {
    const T smaller = b < a ? b : a;
    return std::isnan(b) ? b : smaller;
  }
  template <class T>
  static constexpr T kNeutral =
      std::numeric_limits<T>::has_infinity ? std::numeric_limits<T>::infinity()
                                           : std::numeric_limits<T>::max();
};

/// The elements that differ only along some axes form a group.
class Groups {
 public:
  Groups(const Shape& shape, const Ints& axes, ThreadPool& pool);

  int64_t count() const { return element_count(kept_); }

  /// For each group, `term(element, group)` combined over its elements.
  template <class Total, class T, class Term, class Combine>
  Tensor fold(const T* x, Total neutral, Term term, Combine combine) const {
    Tensor result = uninitialized(kDTypeOf<Total>, kept_);
    Total* totals = raw<Total>(result);
    std::fill_n(totals, result.size(), neutral);
    walk([&](const Walker::Run& run) {
      vectorised([=, from = x + run.offset[0], group = run.offset[1]] {
        if (run.step[1] == 0) {
          const auto term_at = [=](int64_t i) -> Total { return term(from[i], group); };
          totals[group] =
              combine(totals[group], fold_in_lanes(run.length, neutral, term_at, combine));
          return;
        }
        for (int64_t i = 0; i < run.length; ++i)
          totals[group + i] =
              combine(totals[group + i], static_cast<Total>(term(from[i], group + i)));
      });
    });
    return result;
  }

  template <class T, class Term>
  Tensor sums(const T* x, Term term) const {
    return fold(x, Wide<T>{0}, [=](T v, int64_t) { return term(Wide<T>{v}); }, std::plus{});
  }

  template <class T, class Pick>
  Tensor extremes(const T* x, Pick pick) const {
    return fold(x, Pick::template kNeutral<T>, [](T v, int64_t) { return v; }, pick);
  }

  /// y = formula(x, group), for each element.
  template <class T, class Formula>
  void map(const T* x, T* y, Formula formula) const {
    walk([&](const Walker::Run& run) {
      vectorised([=, from = x + run.offset[0], to = y + run.offset[0], group = run.offset[1]] {
        if (run.step[1] == 0) {
          for (int64_t i = 0; i < run.length; ++i) to[i] = formula(from[i], group);
        } else {
          for (int64_t i = 0; i < run.length; ++i) to[i] = formula(from[i], group + i);
        }
      });
    });
  }

 private:
  /// Operand 0 is the tensor, and operand 1 the groups. No two threads meet one group.
  void walk(FunctionRef<void(const Walker::Run&)> visit) const;

  Shape shape_;
  /// The shape, with 1 for each of the axes.
  Shape kept_;
  ThreadPool& pool_;
};

}  // namespace onnxkit
