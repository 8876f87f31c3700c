#include "core/dim.hpp"

#include <atomic>
#include <limits>
#include <numeric>

#include "core/condition.hpp"
#include "core/text.hpp"

namespace onnxkit {
namespace {

constexpr int64_t kMin = std::numeric_limits<int64_t>::min();
constexpr int64_t kMax = std::numeric_limits<int64_t>::max();

/// Past these an expression helps nobody, and a hostile graph could double it at each node.
constexpr size_t kMaxTerms = 64;
constexpr size_t kMaxFactors = 16;
constexpr size_t kMaxKeyLength = 1024;

/// Bounds, in which the limits of int64 stand for infinity.
struct Range {
  int64_t low = kMin;
  int64_t high = kMax;
};

int64_t saturating_multiply(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t result = 0;
  const bool infinite = a == kMin || a == kMax || b == kMin || b == kMax;
  if (!infinite && !__builtin_mul_overflow(a, b, &result)) return result;
  return (a < 0) == (b < 0) ? kMax : kMin;
}

Range operator*(Range a, Range b) {
  const auto [low, high] =
      std::minmax({saturating_multiply(a.low, b.low), saturating_multiply(a.low, b.high),
                   saturating_multiply(a.high, b.low), saturating_multiply(a.high, b.high)});
  return {low, high};
}

Range operator+(Range a, Range b) {
  Range sum;
  if (a.low == kMin || b.low == kMin || __builtin_add_overflow(a.low, b.low, &sum.low)) {
    sum.low = kMin;
  }
  if (a.high == kMax || b.high == kMax || __builtin_add_overflow(a.high, b.high, &sum.high)) {
    sum.high = kMax;
  }
  return sum;
}

/// A factor that the polynomial cannot look into.
struct Atom {
  /// From Quotient on, these are in the order of Dim::Operation.
  enum Kind : std::uint8_t { Name, Unknown, Quotient, Remainder, Min, Max, Broadcast };
  Kind kind;
  /// Identifies the atom, and orders it among others.
  std::string key;
  Range range;
  Dim a{}, b{};
  bool known = true;
};

using Factors = std::vector<std::shared_ptr<const Atom>>;

constexpr auto kKeyOf = [](const auto& atom) -> const std::string& { return atom->key; };

bool same(const Factors& a, const Factors& b) {
  return std::ranges::equal(a, b, {}, kKeyOf, kKeyOf);
}

}  // namespace

struct Dim::Term {
  int64_t coefficient;
  Factors factors;
};

/// A Dim taken apart: its constant is a term without factors.
struct Polynomial {
  using Term = Dim::Term;
  std::vector<Term> terms;

  static Polynomial of(const Dim& dim) {
    Polynomial result{dim.terms_ ? *dim.terms_ : std::vector<Term>{}};
    if (dim.constant_ != 0) result.terms.push_back({dim.constant_, {}});
    return result;
  }

  static Dim of(Atom atom) {
    if (atom.key.size() > kMaxKeyLength && atom.kind != Atom::Name) return unknown(atom.range);
    return Polynomial{{{1, {std::make_shared<const Atom>(std::move(atom))}}}}.sum();
  }

  static Dim unknown(Range range) {
    static std::atomic<int64_t> count = 0;
    return of({.kind = Atom::Unknown, .key = str("?{}", count++), .range = range, .known = false});
  }

  static Dim call(Atom::Kind kind, Dim a, Dim b, Range range) {
    if (range.low == range.high && range.low != kMin && range.low != kMax) return range.low;
    // Sorting the operands of a symmetric function makes its two spellings one.
    if (kind >= Atom::Min && (a.is_number() || (!b.is_number() && key(b) < key(a))))
      std::swap(a, b);
    return of({kind, str("~{}({},{})", static_cast<int>(kind), key(a), key(b)), range, a, b,
               a.is_known() && b.is_known()});
  }

  static std::string key(const Dim& dim) {
    std::string text;
    for (const Term& term : of(dim).terms) {
      text += str("{:+}", term.coefficient);
      for (const auto& atom : term.factors) text += str("*{}", atom->key);
    }
    return text;
  }

  /// The atom, if the expression is just one.
  static const Atom* atom_of(const Dim& dim) {
    if (dim.is_number() || dim.constant_ != 0 || dim.terms_->size() != 1) return nullptr;
    const Term& term = dim.terms_->front();
    return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0].get() : nullptr;
  }

  static Range range(const Dim& dim) {
    Range total{dim.constant_, dim.constant_};
    if (dim.is_number()) return total;
    for (const Term& term : *dim.terms_) {
      Range part{term.coefficient, term.coefficient};
      for (const auto& atom : term.factors) part = part * atom->range;
      total = total + part;
    }
    return total;
  }

  Dim sum() {
    std::ranges::sort(terms, [](const Term& a, const Term& b) {
      return std::ranges::lexicographical_compare(a.factors, b.factors, {}, kKeyOf, kKeyOf);
    });
    Dim result;
    std::vector<Term> merged;
    for (Term& term : terms) {
      if (term.factors.size() > kMaxFactors) return unknown({});
      if (!term.factors.empty() && (merged.empty() || !same(merged.back().factors, term.factors))) {
        merged.push_back(std::move(term));
        continue;
      }
      int64_t& total = term.factors.empty() ? result.constant_ : merged.back().coefficient;
      if (__builtin_add_overflow(total, term.coefficient, &total)) return unknown({});
    }
    std::erase_if(merged, [](const Term& term) { return term.coefficient == 0; });
    if (merged.size() > kMaxTerms) return unknown({});
    if (!merged.empty())
      result.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
    return result;
  }

  /// The quotient, if `divisor` is found to divide `dim` without a remainder.
  static std::optional<Dim> exact_quotient(const Dim& dim, const Dim& divisor) {
    const Term lead = of(divisor).terms.front();
    Polynomial quotient;
    for (const Term& term : of(dim).terms) {
      if (term.coefficient == kMin || term.coefficient % lead.coefficient != 0 ||
          !std::ranges::includes(term.factors, lead.factors, {}, kKeyOf, kKeyOf)) {
        continue;
      }
      Term& part = quotient.terms.emplace_back(Term{term.coefficient / lead.coefficient, {}});
      std::ranges::set_difference(term.factors, lead.factors, std::back_inserter(part.factors), {},
                                  kKeyOf, kKeyOf);
    }
    Dim candidate = quotient.sum();
    return candidate * divisor == dim ? std::optional(std::move(candidate)) : std::nullopt;
  }

  static Dim divide(const Dim& dim, int64_t divisor) {
    Polynomial whole;
    Polynomial rest;
    int64_t common = divisor;
    for (const Term& term : of(dim).terms) {
      const bool splits = term.factors.empty() || term.coefficient % divisor == 0;
      const int64_t quotient = splits ? onnxkit::floor_div(term.coefficient, divisor) : 0;
      const int64_t left =
          splits ? (term.coefficient % divisor + divisor) % divisor : term.coefficient;
      whole.terms.push_back({quotient, term.factors});
      rest.terms.push_back({left, term.factors});
      if (!term.factors.empty()) common = std::gcd(common, left % divisor);
    }
    for (Term& term : rest.terms) term.coefficient /= common;
    divisor /= common;
    const Dim numerator = rest.sum();
    if (numerator.is_number()) return whole.sum();

    // (x // a + c) // b is (x + a * c) // (a * b): a chain of strides stays one division.
    const Dim variable = numerator - numerator.constant_;
    if (const Atom* inner = atom_of(variable);
        inner != nullptr && inner->kind == Atom::Quotient && inner->b.lowest() > 0) {
      return whole.sum() + floor_div(inner->a + inner->b * numerator.constant_, inner->b * divisor);
    }
    const auto [low, high] = range(numerator);
    return whole.sum() + call(Atom::Quotient, numerator, divisor,
                              {low == kMin ? kMin : onnxkit::floor_div(low, divisor),
                               high == kMax ? kMax : onnxkit::floor_div(high, divisor)});
  }

  static std::string print(const Atom& atom) {
    const auto operand = [](const Dim& dim) {
      const Atom* only = atom_of(dim);
      const bool bare = only != nullptr ? !is_infix(*only) : dim.is_number() && dim.number() >= 0;
      return bare ? to_string(dim) : str("({})", dim);
    };
    switch (atom.kind) {
      case Atom::Name:
        return atom.key;
      case Atom::Unknown:
        return "?";
      case Atom::Quotient:
        return str("{} // {}", operand(atom.a), operand(atom.b));
      case Atom::Remainder:
        return str("{} % {}", operand(atom.a), operand(atom.b));
      case Atom::Min:
        return str("min({}, {})", atom.a, atom.b);
      case Atom::Max:
        return str("max({}, {})", atom.a, atom.b);
      default:
        return str("broadcast({}, {})", atom.a, atom.b);
    }
  }

  static bool is_infix(const Atom& atom) {
    return atom.kind == Atom::Quotient || atom.kind == Atom::Remainder;
  }

  static Dim::Operation operation_of(const Atom& atom) {
    return static_cast<Dim::Operation>(atom.kind - Atom::Quotient);
  }

  static Dim apply(Dim::Operation operation, const Dim& a, const Dim& b) {
    switch (operation) {
      case Dim::Operation::Quotient:
        return floor_div(a, b);
      case Dim::Operation::Remainder:
        return floor_mod(a, b);
      case Dim::Operation::Min:
        return min(a, b);
      case Dim::Operation::Max:
        return max(a, b);
      case Dim::Operation::Broadcast:
        return broadcast(a, b);
      case Dim::Operation::Sum:
        return a + b;
      default:
        return a * b;
    }
  }

  using AtomPointer = std::shared_ptr<const Atom>;
  static Dim alone(const AtomPointer& atom) { return Polynomial{{{1, {atom}}}}.sum(); }

  /// Allocates nothing if each symbol becomes a number.
  static Dim evaluate(const Dim& dim, FunctionRef<Dim(const AtomPointer& symbol)> value_of) {
    Dim total = dim.constant_;
    if (dim.is_number()) return total;
    for (const Term& term : *dim.terms_) {
      Dim part = term.coefficient;
      for (const AtomPointer& atom : term.factors) {
        if (atom->kind < Atom::Quotient) {
          part = part * value_of(atom);
        } else {
          part = part * apply(operation_of(*atom), evaluate(atom->a, value_of),
                              evaluate(atom->b, value_of));
        }
      }
      total = total + part;
    }
    return total;
  }

  static void spell(const Dim& dim, std::vector<Dim::Token>& tokens) {
    tokens.emplace_back(dim.constant_);
    if (dim.is_number()) return;
    for (const Term& term : *dim.terms_) {
      tokens.emplace_back(term.coefficient);
      for (const AtomPointer& atom : term.factors) {
        require(atom->kind != Atom::Unknown, "a size that depends on data has no formula");
        if (atom->kind == Atom::Name) {
          tokens.emplace_back(atom->key);
        } else {
          spell(atom->a, tokens);
          spell(atom->b, tokens);
          tokens.emplace_back(operation_of(*atom));
        }
        tokens.emplace_back(Dim::Operation::Product);
      }
      tokens.emplace_back(Dim::Operation::Sum);
    }
  }
};

Dim Dim::named(std::string name) {
  return Polynomial::of({Atom::Name, std::move(name), {0, kMax}});
}
Dim Dim::unknown() { return Polynomial::unknown({0, kMax}); }
Dim Dim::unknown_integer() { return Polynomial::unknown({}); }

int64_t Dim::number() const {
  require(is_number(), "the size {} is not a number", *this);
  return constant_;
}

bool Dim::is_known() const {
  return is_number() || std::ranges::all_of(*terms_, [](const Term& term) {
           return std::ranges::all_of(term.factors, [](const auto& atom) { return atom->known; });
         });
}

bool Dim::is_symbol() const {
  const Atom* atom = Polynomial::atom_of(*this);
  return atom != nullptr && atom->kind < Atom::Quotient;
}

std::optional<std::string> Dim::name() const {
  const Atom* atom = Polynomial::atom_of(*this);
  return atom != nullptr && atom->kind == Atom::Name ? std::optional(atom->key) : std::nullopt;
}

void Dim::collect_names(std::set<std::string>& names) const {
  if (is_number()) return;
  for (const Term& term : *terms_) {
    for (const auto& atom : term.factors) {
      if (atom->kind == Atom::Name) names.insert(atom->key);
      atom->a.collect_names(names);
      atom->b.collect_names(names);
    }
  }
}

int64_t Dim::lowest() const { return Polynomial::range(*this).low; }
int64_t Dim::highest() const { return Polynomial::range(*this).high; }

std::string Dim::key() const { return Polynomial::key(*this); }

Dim Dim::substituted(const Sizes& sizes) const {
  return Polynomial::evaluate(*this, [&](const Polynomial::AtomPointer& symbol) {
    const auto found = symbol->kind == Atom::Name ? sizes.find(symbol->key) : sizes.end();
    return found != sizes.end() ? Dim(found->second) : Polynomial::alone(symbol);
  });
}

Dim Dim::mapped(FunctionRef<Dim(const Dim&)> replace) const {
  return Polynomial::evaluate(*this, [&](const Polynomial::AtomPointer& symbol) {
    return replace(Polynomial::alone(symbol));
  });
}

std::vector<Dim::Token> Dim::to_postfix() const {
  std::vector<Token> tokens;
  Polynomial::spell(*this, tokens);
  return tokens;
}

Dim Dim::from_postfix(std::span<const Token> tokens) {
  std::vector<Dim> stack;
  for (const Token& token : tokens) {
    if (const auto* number = std::get_if<int64_t>(&token)) {
      stack.emplace_back(*number);
    } else if (const auto* name = std::get_if<std::string>(&token)) {
      stack.push_back(named(*name));
    } else {
      require(stack.size() >= 2, "an operation on sizes lacks an operand");
      const Dim right = stack.back();
      stack.pop_back();
      stack.back() = Polynomial::apply(std::get<Operation>(token), stack.back(), right);
    }
  }
  require(stack.size() == 1 && stack[0].is_known(), "its terms do not form a size");
  return stack[0];
}

bool operator==(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_) return false;
  if (a.terms_ == b.terms_) return true;
  return a.terms_ && b.terms_ &&
         std::ranges::equal(*a.terms_, *b.terms_, [](const Dim::Term& x, const Dim::Term& y) {
           return x.coefficient == y.coefficient && same(x.factors, y.factors);
         });
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return checked_add(a.constant_, b.constant_);
  Polynomial sum = Polynomial::of(a);
  for (Dim::Term& term : Polynomial::of(b).terms) sum.terms.push_back(std::move(term));
  return sum.sum();
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return checked_multiply(a.constant_, b.constant_);
  Polynomial product;
  for (const Dim::Term& x : Polynomial::of(a).terms) {
    for (const Dim::Term& y : Polynomial::of(b).terms) {
      Dim::Term& term = product.terms.emplace_back();
      if (__builtin_mul_overflow(x.coefficient, y.coefficient, &term.coefficient)) {
        return Dim::unknown_integer();
      }
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), {}, kKeyOf,
                         kKeyOf);
    }
  }
  return product.sum();
}

Dim floor_div(const Dim& a, const Dim& b) {
  require(assume_different(b, 0), "a size is divided by zero");
  if (b == -1) return -a;
  if (a.is_number() && b.is_number()) return floor_div(a.constant_, b.constant_);
  if (b.is_number() && b.constant_ > 0 && b.constant_ < kMax / 2) {
    return Polynomial::divide(a, b.constant_);
  }
  if (auto quotient = Polynomial::exact_quotient(a, b)) return *quotient;
  const bool natural = a.lowest() >= 0 && b.lowest() >= 0;
  return Polynomial::call(Atom::Quotient, a, b, natural ? Range{0, a.highest()} : Range{});
}

Dim ceil_div(const Dim& a, const Dim& b) {
  if (a.is_number() && b.is_number()) return -floor_div(-a, b);
  return b.lowest() >= 0 ? floor_div(a + b - 1, b) : -floor_div(-a, b);
}

Dim floor_mod(const Dim& a, const Dim& b) {
  Dim rest = a - floor_div(a, b) * b;
  if (rest.is_number()) return rest;
  return Polynomial::call(Atom::Remainder, a, b,
                          b.lowest() >= 0 ? Range{0, (b - 1).highest()} : Range{});
}

bool at_most(const Dim& a, const Dim& b) {
  if (a.highest() <= b.lowest()) return true;
  if (a.is_number() && b.is_number()) return false;
  const Atom* left = Polynomial::atom_of(a);
  const Atom* right = Polynomial::atom_of(b);
  if (left != nullptr && left->kind == Atom::Min && (at_most(left->a, b) || at_most(left->b, b))) {
    return true;
  }
  if (right != nullptr && right->kind == Atom::Max &&
      (at_most(a, right->a) || at_most(a, right->b))) {
    return true;
  }
  if (a.is_number() || b.is_number()) return false;
  if (left != nullptr && left->kind == Atom::Quotient && left->range.low >= 0 &&
      left->b.lowest() > 0 && at_most(left->a, b)) {
    return true;
  }
  return (b - a).lowest() >= 0;
}

bool differ(const Dim& a, const Dim& b) {
  if (a.highest() < b.lowest() || b.highest() < a.lowest()) return true;
  if (a.is_number() || b.is_number()) return false;
  const Dim gap = a - b;
  return gap.lowest() > 0 || gap.highest() < 0;
}

Dim min(const Dim& a, const Dim& b) {
  if (at_most(a, b)) return a;
  if (at_most(b, a)) return b;
  return Polynomial::call(Atom::Min, a, b,
                          {std::min(a.lowest(), b.lowest()), std::min(a.highest(), b.highest())});
}

Dim max(const Dim& a, const Dim& b) {
  if (at_most(b, a)) return a;
  if (at_most(a, b)) return b;
  return Polynomial::call(Atom::Max, a, b,
                          {std::max(a.lowest(), b.lowest()), std::max(a.highest(), b.highest())});
}

namespace {

/// Whether broadcasting `whole` against `part` either gives `whole` or is an error.
bool absorbs(const Dim& whole, const Dim& part) {
  if (whole == part || part == 1 || differ(whole, 1)) return true;
  // min(n, 512) is n, or else the two clash: a table of positions cut to the sequence's length.
  const Atom* cut = Polynomial::atom_of(part);
  if (cut != nullptr && cut->kind == Atom::Min && cut->a == whole && cut->b.lowest() > 1)
    return true;
  const Atom* merged = Polynomial::atom_of(whole);
  return merged != nullptr && merged->kind == Atom::Broadcast &&
         (absorbs(merged->a, part) || absorbs(merged->b, part));
}

}  // namespace

Dim broadcast(const Dim& a, const Dim& b) {
  require(assume_broadcast(a, b), "the sizes {} and {} do not broadcast", a, b);
  if (b.is_number() && b != 1) return b;
  if (absorbs(a, b)) return a;
  if (absorbs(b, a)) return b;
  return Polynomial::call(Atom::Broadcast, a, b, {0, std::max(a.highest(), b.highest())});
}

std::string to_string(const Dim& dim) {
  if (dim.is_number()) return std::to_string(dim.constant_);
  std::string text;
  for (const Dim::Term& term : Polynomial::of(dim).terms) {
    const bool negative = term.coefficient < 0;
    const std::string magnitude = std::to_string(term.coefficient).substr(negative ? 1 : 0);
    std::vector<std::string> parts;
    if (magnitude != "1" || term.factors.empty()) parts.push_back(magnitude);
    const bool alone = parts.size() + term.factors.size() == 1 && !(negative && text.empty());
    for (const auto& atom : term.factors) {
      const std::string factor = Polynomial::print(*atom);
      parts.push_back(Polynomial::is_infix(*atom) && !alone ? "(" + factor + ")" : factor);
    }
    if (text.empty()) {
      text = negative ? "-" : "";
    } else {
      text += negative ? " - " : " + ";
    }
    text += join(parts, " * ");
  }
  return text;
}

}  // namespace onnxkit
