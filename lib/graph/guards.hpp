// The conditions on a model's input sizes under which a graph does what its nodes once did.
#pragma once

#include "core/condition.hpp"

namespace onnxkit {

struct Guard {
  Condition condition;
  /// The node that needed it, in words, since the node itself may be gone.
  std::string node;
};

/// Ends a run. It is not an Error, because whoever started the run may have another way.
struct BrokenGuard : std::exception {
  explicit BrokenGuard(Guard failed) : guard(std::move(failed)) {}
  Guard guard;
};

/// Each condition once, with the first node that needed it.
class Guards {
 public:
  auto begin() const { return list_.begin(); }
  auto end() const { return list_.end(); }
  size_t size() const { return list_.size(); }

  void add(const Guard& guard);
  void add(const Guards& others);

  /// Throws a BrokenGuard for the first that fails.
  void check(const Sizes& sizes) const;

 private:
  std::vector<Guard> list_;
  std::set<std::string> keys_;
};

}  // namespace onnxkit
