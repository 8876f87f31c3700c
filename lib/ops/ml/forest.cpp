#include "ops/ml/forest.hpp"

#include <cmath>

namespace onnxkit {
namespace {

/// Nodes are taken away once nothing leads to them; those of a cycle stay.
void require_no_cycle(const std::vector<TreeNode>& nodes) {
  Ints parents(nodes.size());
  for (const TreeNode& node : nodes) {
    if (node.test == TreeNode::Leaf) continue;
    ++parents[node.if_true];
    ++parents[node.if_false];
  }
  std::vector<size_t> free;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (parents[i] == 0) free.push_back(i);
  }
  for (size_t done = 0; done < free.size(); ++done) {
    const TreeNode& node = nodes[free[done]];
    for (const size_t child : {node.if_true, node.if_false}) {
      if (node.test != TreeNode::Leaf && --parents[child] == 0) free.push_back(child);
    }
  }
  require(free.size() == nodes.size(), "a tree has a cycle");
}

/// The numbers that pass. With NaN as an end, none does.
std::pair<double, double> range_of(const TreeNode& node) {
  const auto beside = [&](double end) {
    return node.split == end ? NAN : std::nextafter(node.split, end);
  };
  switch (node.test) {
    case TreeNode::AtMost:
      return {-HUGE_VAL, node.split};
    case TreeNode::Less:
      return {-HUGE_VAL, beside(-HUGE_VAL)};
    case TreeNode::AtLeast:
      return {node.split, HUGE_VAL};
    case TreeNode::Greater:
      return {beside(HUGE_VAL), HUGE_VAL};
    case TreeNode::Member:
      return {NAN, NAN};
    default:
      return {node.split, node.split};
  }
}

}  // namespace

Forest::Forest(const std::vector<TreeNode>& nodes, const std::vector<size_t>& roots,
               Aggregate aggregate)
    : steps_(nodes.size()), roots_(roots.begin(), roots.end()), aggregate_(aggregate) {
  require_no_cycle(nodes);
  const double share = aggregate == Aggregate::Average ? static_cast<double>(roots.size()) : 1;
  for (Index place = 0; place < nodes.size(); ++place) {
    add_step(nodes[place], place);
    for (const auto& [target, weight] : nodes[place].votes)
      votes_.push_back({target, weight / share});
    vote_starts_.push_back(votes_.size());
  }
}

void Forest::add_step(const TreeNode& node, Index place) {
  if (node.test == TreeNode::Leaf) {
    steps_[place] = {.next = {place, place, place}};
    return;
  }
  require(node.feature >= 0 && std::in_range<Index>(node.feature), "a tree asks for feature {}",
          node.feature);
  features_needed_ = std::max(features_needed_, node.feature + 1);
  const auto feature = static_cast<Index>(node.feature);
  auto inside = static_cast<Index>(node.if_true);
  auto outside = static_cast<Index>(node.if_false);
  const Index missing = node.missing_passes || node.test == TreeNode::Unequal ? inside : outside;
  if (node.test == TreeNode::Unequal) std::swap(inside, outside);
  for (const double member : node.members) {
    steps_.push_back({member, member, feature, {outside, inside, missing}});
    outside = steps_.size() - 1;
  }
  const auto [low, high] = range_of(node);
  steps_[place] = {low, high, feature, {outside, inside, missing}};
}

/// Writes the leaves as [tree, row].
template <bool HasGaps>
void Forest::find_leaves(const Batch& batch, size_t first_tree, size_t trees, Index* leaves) const {
  // One walk waits for memory at each step, and so many fill that time.
  constexpr size_t kWalks = 8;
  const Step* steps = steps_.data();
  const size_t count = trees * batch.rows;
  size_t tree = first_tree;
  int64_t row = 0;
  for (size_t first = 0; first < count; first += kWalks) {
    std::array<Index, kWalks> places;
    std::array<const double*, kWalks> rows;
    for (size_t i = 0; i < kWalks; ++i) {
      places[i] = roots_[tree];
      rows[i] = batch.features(row).data();
      // The last walk is repeated, to fill the set.
      if (first + i + 1 < count && ++row == batch.rows) {
        row = 0;
        ++tree;
      }
    }
    for (Index moved = features_needed_ > 0 ? 1 : 0; moved != 0;) {
      moved = 0;
      for (size_t i = 0; i < kWalks; ++i) {
        const Step& step = steps[places[i]];
        const double x = rows[i][step.feature];
        const int way = int{step.low <= x} & int{x <= step.high};
        const Index next = step.next[way + (HasGaps ? 2 * int{std::isnan(x)} : 0)];
        moved |= std::exchange(places[i], next) ^ next;
      }
    }
    std::copy_n(places.begin(), std::min(kWalks, count - first), leaves + first);
  }
}

void Forest::score(const Batch& batch) const {
  require(features_needed_ <= batch.width, "a tree asks for feature {} of {}", features_needed_ - 1,
          batch.width);
  const bool has_gaps = std::ranges::any_of(batch.x, [](double x) { return std::isnan(x); });
  const bool adds = aggregate_ <= Aggregate::Sum;
  std::vector<bool> seen(adds ? 0 : batch.y.size());
  // A few trees at a time, which stay in the cache for all the rows.
  std::array<Index, 8 * Batch::kMostRows> leaves;
  const size_t at_once = leaves.size() / batch.rows;
  for (size_t first = 0; first < roots_.size(); first += at_once) {
    const size_t trees = std::min(at_once, roots_.size() - first);
    (this->*(has_gaps ? &Forest::find_leaves<true> : &Forest::find_leaves<false>))(
        batch, first, trees, leaves.data());
    const Index* leaf = leaves.data();
    for (size_t tree = 0; tree < trees; ++tree) {
      for (int64_t row = 0; row < batch.rows; ++row, ++leaf) {
        for (Index i = vote_starts_[*leaf]; i < vote_starts_[*leaf + 1]; ++i) {
          const auto [target, weight] = votes_[i];
          const size_t at = row * batch.targets + target;
          if (adds) {
            batch.y[at] += weight;
          } else if (!seen[at] || (aggregate_ == Aggregate::Min) == (weight < batch.y[at])) {
            batch.y[at] = weight;
            seen[at] = true;
          }
        }
      }
    }
  }
}

}  // namespace onnxkit
