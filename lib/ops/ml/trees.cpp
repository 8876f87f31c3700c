// Tree ensembles. The old operators and the new one are read into the same forest.
#include <cmath>

#include "core/cast.hpp"
#include "core/text.hpp"
#include "ops/choice.hpp"
#include "ops/families.hpp"
#include "ops/ml/common.hpp"

namespace onnxkit {
namespace {

enum class Aggregate : std::uint8_t { Average, Sum, Min, Max };

struct TreeNode {
  /// In the order of TreeEnsemble's numbers.
  enum Test : std::uint8_t { AtMost, Less, AtLeast, Greater, Equal, Unequal, Member, Leaf };

  Test test = Leaf;
  bool missing_passes = false;
  int64_t feature = 0;
  double split = 0;
  size_t if_true = 0, if_false = 0;
  Numbers members{};
  /// A leaf's targets and weights.
  std::vector<std::pair<size_t, double>> votes{};

  bool passes(double x) const {
    if (std::isnan(x)) return missing_passes || test == Unequal;
    if (test == Member) return std::ranges::count(members, x) > 0;
    return std::array{x <= split, x<split, x >= split, x> split, x == split, x != split}[test];
  }
};

class Forest {
 public:
  Forest(const Node& node, size_t targets)
      : node_(node), targets_(targets), base_(numbers_of(node, "base_values")) {
    if (node.op == "ai.onnx.ml::TreeEnsemble") {
      read_ensemble();
    } else {
      read_tables(node.op.ends_with("Classifier") ? "class" : "target");
    }
  }

  const Numbers& base() const { return base_; }

  /// The one target that the leaves vote for, if there is just one.
  std::optional<size_t> only_target() const {
    return voted_.size() == 1 ? std::optional(*voted_.begin()) : std::nullopt;
  }
  bool has_negative_weights() const { return negative_; }

  /// Without the base values.
  void score(std::span<const double> x, std::span<double> scores) const {
    std::vector<bool> seen(aggregate_ > Aggregate::Sum ? scores.size() : 0);
    for (const size_t root : roots_) {
      for (const auto& [target, weight] : leaf_for(x, root).votes) {
        double& score = scores[target];
        if (aggregate_ <= Aggregate::Sum) {
          score +=
              aggregate_ == Aggregate::Sum ? weight : weight / static_cast<double>(roots_.size());
        } else if (!seen[target] || (aggregate_ == Aggregate::Min) == (weight < score)) {
          score = weight;
          seen[target] = true;
        }
      }
    }
  }

 private:
  const TreeNode& leaf_for(std::span<const double> x, size_t at) const {
    for (size_t depth = 0; nodes_[at].test != TreeNode::Leaf; ++depth) {
      const TreeNode& branch = nodes_[at];
      require(branch.feature >= 0 && branch.feature < std::ssize(x),
              "a tree asks for feature {} of {}", branch.feature, x.size());
      require(depth < nodes_.size(), "a tree has a cycle");
      at = branch.passes(x[branch.feature]) ? branch.if_true : branch.if_false;
    }
    return nodes_[at];
  }

  Numbers column(const std::string& name, size_t length, bool optional = false) const {
    Numbers values = numbers_of(node_, name);
    if (optional && values.empty()) values.resize(length);
    require(values.size() == length, "{} has {} entries, but needs {}", name, values.size(),
            length);
    return values;
  }

  static size_t index_below(double number, size_t end) {
    require(number >= 0 && number < static_cast<double>(end), "the index {} is out of range",
            number);
    return static_cast<size_t>(number);
  }

  void add_vote(TreeNode& leaf, double target, double weight) {
    voted_.insert(leaf.votes.emplace_back(index_below(target, targets_), weight).first);
    negative_ = negative_ || weight < 0;
  }

  void read_branches(const std::string& splits_name) {
    const Ints features = node_.integers("nodes_featureids");
    const Numbers splits = column(splits_name, features.size());
    const Numbers missing = column("nodes_missing_value_tracks_true", features.size(), true);
    for (size_t i = 0; i < features.size(); ++i)
      nodes_.push_back({TreeNode::Leaf, missing[i] != 0, features[i], splits[i]});
  }

  void read_tables(const std::string& prefix) {
    aggregate_ = std::array{Aggregate::Sum, Aggregate::Average, Aggregate::Min,
                            Aggregate::Max}[choice<size_t>(node_, "aggregate_function",
                                                           {"SUM", "AVERAGE", "MIN", "MAX"})];
    read_branches("nodes_values");
    const size_t count = nodes_.size();
    const std::array lists = {column("nodes_treeids", count), column("nodes_nodeids", count),
                              column("nodes_truenodeids", count),
                              column("nodes_falsenodeids", count)};
    const auto& [trees, ids, if_true, if_false] = lists;
    std::map<std::pair<double, double>, size_t> places;
    std::set<double> started;
    for (size_t i = 0; i < count; ++i) {
      places[{trees[i], ids[i]}] = i;
      if (started.insert(trees[i]).second) roots_.push_back(i);
    }
    const auto place = [&](double tree, double id) {
      require(places.contains({tree, id}), "tree {} has no node {}", tree, id);
      return places.at({tree, id});
    };
    static const Strings tests = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                  "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
    const auto modes = node_.attributes.get<Strings>("nodes_modes", {});
    require(modes.size() == count, "nodes_modes has {} entries, but needs {}", modes.size(), count);
    for (size_t i = 0; i < count; ++i) {
      if (modes[i] == "LEAF") continue;
      nodes_[i].test =
          static_cast<TreeNode::Test>(std::ranges::find(tests, modes[i]) - tests.begin());
      if (nodes_[i].test == TreeNode::Member) fail("{} is not a kind of node", quote(modes[i]));
      nodes_[i].if_true = place(trees[i], if_true[i]);
      nodes_[i].if_false = place(trees[i], if_false[i]);
    }
    const Numbers weights = numbers_of(node_, prefix + "_weights");
    const std::array votes = {column(prefix + "_treeids", weights.size()),
                              column(prefix + "_nodeids", weights.size()),
                              column(prefix + "_ids", weights.size())};
    for (size_t i = 0; i < weights.size(); ++i)
      add_vote(nodes_[place(votes[0][i], votes[1][i])], votes[2][i], weights[i]);
  }

  void read_ensemble() {
    aggregate_ = static_cast<Aggregate>(
        index_below(static_cast<double>(node_.integer("aggregate_function", 1)), 4));
    read_branches("nodes_splits");
    const size_t count = nodes_.size();
    const Numbers weights = numbers_of(node_, "leaf_weights");
    const Numbers targets = column("leaf_targetids", weights.size());
    for (size_t i = 0; i < weights.size(); ++i)
      add_vote(nodes_.emplace_back(), targets[i], weights[i]);
    for (const auto& [side, next] :
         {std::pair("true", &TreeNode::if_true), std::pair("false", &TreeNode::if_false)}) {
      const Numbers ids = column(str("nodes_{}nodeids", side), count);
      const Numbers is_leaf = column(str("nodes_{}leafs", side), count);
      for (size_t i = 0; i < count; ++i)
        nodes_[i].*next = is_leaf[i] != 0 ? count + index_below(ids[i], weights.size())
                                          : index_below(ids[i], count);
    }
    const Numbers modes = column("nodes_modes", count);
    const Numbers members = numbers_of(node_, "membership_values");
    for (size_t i = 0, next = 0; i < count; ++i) {
      nodes_[i].test = static_cast<TreeNode::Test>(index_below(modes[i], TreeNode::Leaf));
      while (nodes_[i].test == TreeNode::Member && next < members.size()) {
        const double member = members[next++];
        if (std::isnan(member)) break;
        nodes_[i].members.push_back(member);
      }
    }
    for (const double root : numbers_of(node_, "tree_roots"))
      roots_.push_back(index_below(root, count));
  }

  const Node& node_;
  size_t targets_;
  Numbers base_;
  Aggregate aggregate_ = Aggregate::Sum;
  std::vector<TreeNode> nodes_;
  std::vector<size_t> roots_;
  std::set<size_t> voted_;
  bool negative_ = false;
};

/// Of two classes, the trees may score only the second: as a probability, or as a margin.
int64_t score_two_classes(const Forest& forest, PostTransform transform, std::span<double> scores) {
  const double score =
      scores[*forest.only_target()] + (forest.base().empty() ? 0 : forest.base().back());
  const bool is_margin = forest.has_negative_weights() || transform == PostTransform::Logistic;
  scores[0] = is_margin ? -score : 1 - score;
  scores[1] = score;
  return score > (is_margin ? 0 : 0.5) ? 1 : 0;
}

Launch prepare_trees(const Call& call) {
  const bool classifies = call.wants(1);
  const auto targets = static_cast<size_t>(call.out(classifies ? 1 : 0).shape()[1]);
  const auto forest = std::make_shared<const Forest>(call.node, targets);
  const bool shares_score = classifies && targets == 2 && forest->only_target();
  require(forest->base().empty() || forest->base().size() == targets || shares_score,
          "it has {} base values for {} scores", forest->base().size(), targets);
  return [=, transform = post_transform_of(call.node)] {
    predict(call, [&](std::span<const double> x, std::span<double> scores) {
      forest->score(x, scores);
      if (shares_score) return score_two_classes(*forest, transform, scores);
      for (size_t i = 0; i < forest->base().size(); ++i) scores[i] += forest->base()[i];
      return best_of(scores);
    });
  };
}

void infer_regressor(Inference& in) {
  if (in.node.op.ends_with("Regressor")) in.set_dtype(0, DType::Float32);
  in.set_shape(0, {rows_of(in), in.node.integer("n_targets", 1)});
}

}  // namespace

Operators tree_operators() {
  return {
      {.name = "ai.onnx.ml::TreeEnsemble",
       .types = kFloats,
       .infer = infer_regressor,
       .prepare = prepare_trees},
      {.name = "ai.onnx.ml::TreeEnsembleRegressor",
       .types = kNumbers,
       .infer = infer_regressor,
       .prepare = prepare_trees},
      {.name = "ai.onnx.ml::TreeEnsembleClassifier",
       .outputs = {2},
       .types = kNumbers,
       .infer = [](Inference& in) { infer_classifier(in, class_labels(in.node).size()); },
       .prepare = prepare_trees},
  };
}

}  // namespace onnxkit
