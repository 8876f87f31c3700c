// What must hold of sizes that are still symbols.
#pragma once

#include "core/dim.hpp"

namespace onnxkit {

struct Condition {
  enum Relation : std::uint8_t { Equal, Different, AtMost, Broadcast };
  Relation relation;
  Dim left, right;

  /// Whether the inputs' shapes decide it.
  bool is_known() const { return left.is_known() && right.is_known(); }
  /// It does not fail while a size that it needs is missing.
  bool fails_for(const Sizes& sizes) const;
  std::set<std::string> names() const;
  Condition mapped(FunctionRef<Dim(const Dim& symbol)> replace) const {
    return {relation, left.mapped(replace), right.mapped(replace)};
  }
  /// The same for two spellings of one condition.
  std::string key() const;
};

/// "16 * batch = 16"
std::string to_string(const Condition& condition);

/// How a shape rule checks sizes. Each returns false if the relation holds for no values of the
/// symbols. If it holds for some only, it returns true and adds a condition to the `Assumptions`.
bool assume_equal(const Dim& a, const Dim& b);
bool assume_different(const Dim& a, const Dim& b);
bool assume_at_most(const Dim& a, const Dim& b);
bool assume_broadcast(const Dim& a, const Dim& b);

/// Collects what this thread assumes while it lives. It is ambient because dividing or broadcasting
/// two sizes assumes something too, so that no shape rule can forget to pass it on.
class Assumptions {
 public:
  Assumptions();
  Assumptions(const Assumptions&) = delete;
  Assumptions& operator=(const Assumptions&) = delete;
  ~Assumptions();

  std::vector<Condition> conditions;

 private:
  Assumptions* outer_;
};

}  // namespace onnxkit
