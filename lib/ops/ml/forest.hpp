// Decision trees, laid out to be walked quickly.
#pragma once

#include "ops/ml/common.hpp"

namespace onnxkit {

enum class Aggregate : std::uint8_t { Average, Sum, Min, Max };

struct Vote {
  size_t target;
  double weight;
};

struct TreeNode {
  /// In the order of TreeEnsemble's numbers.
  enum Test : std::uint8_t { AtMost, Less, AtLeast, Greater, Equal, Unequal, Member, Leaf };

  Test test = Leaf;
  bool missing_passes = false;
  int64_t feature = 0;
  double split = 0;
  size_t if_true = 0, if_false = 0;
  Numbers members{};
  std::vector<Vote> votes{};
};

class Forest {
 public:
  /// Refuses a cycle.
  Forest(const std::vector<TreeNode>& nodes, const std::vector<size_t>& roots, Aggregate aggregate);

  /// Into scores of zero.
  void score(const Batch& batch) const;

 private:
  using Index = std::uint32_t;

  /// Every test is whether a feature lies in [low, high], so that a step needs no branch, and many
  /// walks can overlap. A leaf leads to itself.
  struct Step {
    double low, high;
    Index feature;
    /// For a feature that is outside, inside, or missing.
    std::array<Index, 3> next;
  };

  void add_step(const TreeNode& node, Index place);
  template <bool HasGaps>
  void find_leaves(const Batch& batch, size_t first_tree, size_t trees, Index* leaves) const;

  /// The nodes keep their places. Steps after them test the further members of a set.
  std::vector<Step> steps_;
  /// Node `i` has the votes [vote_starts_[i], vote_starts_[i + 1]).
  std::vector<Index> vote_starts_ = {0};
  std::vector<Vote> votes_;
  std::vector<Index> roots_;
  int64_t features_needed_ = 0;
  Aggregate aggregate_;
};

}  // namespace onnxkit
