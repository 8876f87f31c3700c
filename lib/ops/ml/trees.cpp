// Tree ensembles. The old operators and the new one are read into the same forest.
#include <cmath>

#include "core/cast.hpp"
#include "core/text.hpp"
#include "ops/choice.hpp"
#include "ops/families.hpp"
#include "ops/ml/forest.hpp"

namespace onnxkit {
namespace {

class TreeReader {
 public:
  TreeReader(const Node& node, size_t targets) : node_(node), targets_(targets) {
    if (node.op == "ai.onnx.ml::TreeEnsemble") {
      read_ensemble();
    } else {
      read_tables(node.op.ends_with("Classifier") ? "class" : "target");
    }
  }

  Forest forest() const { return {nodes_, roots_, aggregate_}; }

  /// The one target that the leaves vote for, if there is just one.
  std::optional<size_t> only_target() const {
    return voted_.size() == 1 ? std::optional(*voted_.begin()) : std::nullopt;
  }
  bool has_negative_weights() const { return negative_; }

 private:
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
    voted_.insert(leaf.votes.emplace_back(index_below(target, targets_), weight).target);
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
  Aggregate aggregate_ = Aggregate::Sum;
  std::vector<TreeNode> nodes_;
  std::vector<size_t> roots_;
  std::set<size_t> voted_;
  bool negative_ = false;
};

class TreeModel {
 public:
  explicit TreeModel(const Node& node) : TreeModel(node, TreeReader(node, targets_of(node))) {}

  void operator()(const Call& call) const {
    predictor_.predict(call, kCost, [&](const Batch& batch) {
      forest_.score(batch);
      for (int64_t row = 0; row < batch.rows; ++row) batch.labels[row] = finish(batch.scores(row));
    });
  }

 private:
  /// Of a row, for a forest of some size.
  static constexpr int64_t kCost = 1000;

  static size_t targets_of(const Node& node) {
    return node.op.ends_with("Classifier") ? class_labels(node).size()
                                           : node.integer("n_targets", 1);
  }

  TreeModel(const Node& node, const TreeReader& reader)
      : predictor_(node),
        forest_(reader.forest()),
        base_(numbers_of(node, "base_values")),
        shared_(predictor_.labels.size() == 2 ? reader.only_target() : std::nullopt),
        is_margin_(reader.has_negative_weights() ||
                   predictor_.transform == PostTransform::Logistic) {
    require(base_.empty() || base_.size() == targets_of(node) || shared_,
            "it has {} base values for {} scores", base_.size(), targets_of(node));
  }

  /// Returns the number of the label.
  int64_t finish(std::span<double> scores) const {
    if (!shared_) {
      for (size_t i = 0; i < base_.size(); ++i) scores[i] += base_[i];
      return best_of(scores);
    }
    const double score = scores[*shared_] + (base_.empty() ? 0 : base_.back());
    scores[0] = is_margin_ ? -score : 1 - score;
    scores[1] = score;
    return score > (is_margin_ ? 0 : 0.5) ? 1 : 0;
  }

  Predictor predictor_;
  Forest forest_;
  Numbers base_;
  /// Of two classes, the trees may score only the second: as a probability, or as a margin.
  std::optional<size_t> shared_;
  bool is_margin_;
};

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
       .load = load_as<TreeModel>},
      {.name = "ai.onnx.ml::TreeEnsembleRegressor",
       .types = kNumbers,
       .infer = infer_regressor,
       .load = load_as<TreeModel>},
      {.name = "ai.onnx.ml::TreeEnsembleClassifier",
       .outputs = {2},
       .types = kNumbers,
       .infer = [](Inference& in) { infer_classifier(in, class_labels(in.node).size()); },
       .load = load_as<TreeModel>},
  };
}

}  // namespace onnxkit
