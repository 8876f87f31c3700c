#include "core/condition.hpp"

namespace onnxkit {
namespace {

thread_local Assumptions* innermost = nullptr;

bool is_proved(Condition::Relation relation, const Dim& a, const Dim& b) {
  switch (relation) {
    case Condition::Equal:
      return a == b;
    case Condition::Different:
      return differ(a, b);
    case Condition::AtMost:
      return at_most(a, b);
    default:
      return a == b || a == 1 || b == 1;
  }
}

bool is_disproved(Condition::Relation relation, const Dim& a, const Dim& b) {
  switch (relation) {
    case Condition::Equal:
      return differ(a, b);
    case Condition::Different:
      return a == b;
    case Condition::AtMost:
      return at_most(b, a) && differ(a, b);
    default:
      return differ(a, b) && differ(a, 1) && differ(b, 1);
  }
}

bool assume(Condition::Relation relation, const Dim& a, const Dim& b) {
  if (is_proved(relation, a, b)) return true;
  if (is_disproved(relation, a, b)) return false;
  if (innermost != nullptr) innermost->conditions.push_back({relation, a, b});
  return true;
}

}  // namespace

bool Condition::fails_for(const Sizes& sizes) const {
  try {
    return is_disproved(relation, left.substituted(sizes), right.substituted(sizes));
  } catch (const Error&) {
    // A side has no value: it divides by zero, or overflows.
    return true;
  }
}

std::set<std::string> Condition::names() const {
  std::set<std::string> found;
  left.collect_names(found);
  right.collect_names(found);
  return found;
}

std::string Condition::key() const {
  if (relation == AtMost) return str("<{}", (right - left).key());
  const std::string one = (relation == Broadcast ? left : left - right).key();
  const std::string other = (relation == Broadcast ? right : right - left).key();
  return str("{} {} {}", static_cast<int>(relation), std::min(one, other), std::max(one, other));
}

std::string to_string(const Condition& condition) {
  const auto& [relation, left, right] = condition;
  if (relation == Condition::Broadcast) return str("{} and {} to broadcast", left, right);
  constexpr std::array kSigns = {"=", "!=", "<="};
  return str("{} {} {}", left, kSigns.at(relation), right);
}

bool assume_equal(const Dim& a, const Dim& b) { return assume(Condition::Equal, a, b); }
bool assume_different(const Dim& a, const Dim& b) { return assume(Condition::Different, a, b); }
bool assume_at_most(const Dim& a, const Dim& b) { return assume(Condition::AtMost, a, b); }
bool assume_broadcast(const Dim& a, const Dim& b) { return assume(Condition::Broadcast, a, b); }

Assumptions::Assumptions() : outer_(std::exchange(innermost, this)) {}
Assumptions::~Assumptions() { innermost = outer_; }

}  // namespace onnxkit
