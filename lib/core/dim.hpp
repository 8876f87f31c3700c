// Sizes that may depend on a model's inputs.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "core/function_ref.hpp"
#include "core/tensor.hpp"

namespace onnxkit {

/// Values for named sizes.
using Sizes = std::map<std::string, int64_t>;

/// An int64 expression, kept as a polynomial in a canonical order, so that equal expressions
/// usually compare equal. A plain number allocates nothing.
class Dim {
 public:
  Dim(int64_t number = 0) : constant_(number) {}

  /// An input's size, which may be anything from 0 up.
  static Dim named(std::string name);
  /// A size that depends on data. It equals only its own copies.
  static Dim unknown();
  /// The same, for an integer that may be negative.
  static Dim unknown_integer();

  bool is_number() const { return terms_ == nullptr; }
  /// Refuses anything but a number.
  int64_t number() const;
  /// Whether it is free of unknowns, and so follows from the inputs' shapes.
  bool is_known() const;
  /// Whether it is one name or one unknown, and nothing more.
  bool is_symbol() const;
  /// The name, if the expression is nothing more than one.
  std::optional<std::string> name() const;
  void collect_names(std::set<std::string>& names) const;
  /// The same for equal expressions, and different for different unknowns.
  std::string key() const;

  /// Bounds that hold for all values of the names; the limits of int64 stand for none.
  int64_t lowest() const;
  int64_t highest() const;

  Dim substituted(const Sizes& sizes) const;
  /// Each name and each unknown, given as an expression of its own, becomes what `replace` returns.
  Dim mapped(FunctionRef<Dim(const Dim& symbol)> replace) const;

  enum class Operation : std::uint8_t { Quotient, Remainder, Min, Max, Broadcast, Sum, Product };
  /// A number, a name, or an operation on the two values before it.
  using Token = std::variant<int64_t, std::string, Operation>;
  /// Only for an expression that `is_known`.
  std::vector<Token> to_postfix() const;
  /// Refuses tokens that do not form one expression.
  static Dim from_postfix(std::span<const Token> tokens);

  /// True only when equality is proved. For proof of the opposite, see `differ`.
  friend bool operator==(const Dim& a, const Dim& b);
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a) { return a * -1; }
  friend Dim operator-(const Dim& a, const Dim& b) { return a + -b; }
  friend Dim floor_div(const Dim& a, const Dim& b);
  friend Dim ceil_div(const Dim& a, const Dim& b);
  friend Dim floor_mod(const Dim& a, const Dim& b);
  friend Dim min(const Dim& a, const Dim& b);
  friend Dim max(const Dim& a, const Dim& b);
  /// The size that two sizes broadcast to. Refuses two that never do.
  friend Dim broadcast(const Dim& a, const Dim& b);
  /// In Python's syntax, with "?" for an unknown.
  friend std::string to_string(const Dim& dim);

 private:
  friend struct Polynomial;
  struct Term;

  int64_t constant_;
  std::shared_ptr<const std::vector<Term>> terms_;
};

/// Whether `a <= b` for all values of the names.
bool at_most(const Dim& a, const Dim& b);

/// Whether `a != b` for all values of the names.
bool differ(const Dim& a, const Dim& b);

}  // namespace onnxkit
