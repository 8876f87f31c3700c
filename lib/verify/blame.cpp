// The converted model is cut at every tensor that has a counterpart, and each piece is given the
// original's values. Whatever is wrong with a piece's result is then its own doing.
#include "verify/blame.hpp"

#include <cmath>
#include <ranges>
#include <set>
#include <unordered_map>

#include "core/cast.hpp"
#include "core/progress.hpp"
#include "verify/agreement.hpp"

namespace onnxkit {
namespace {

/// Each costs one more run.
constexpr size_t kMostCulprits = 10;
/// Beside the most harmful culprit, one with less than this share of its effect is none.
constexpr double kNegligible = 0.01;

double error_of(const Value& actual, const Value& expected) {
  OutputAgreement agreement("");
  agreement.add(actual, expected, "");
  return agreement.error();
}

Value in_type_of(const Value& model, const Value& value) {
  return cast(value.tensor(), model.tensor().dtype());
}

bool is_same_kind(const Value& a, const Value& b) {
  return are_comparable(a, b) && is_float(a.tensor().dtype()) == is_float(b.tensor().dtype());
}

bool has_products(const Node* node) {
  return std::ranges::any_of(
      std::array{"MatMul", "Gemm", "Conv", "Attention", "LSTM", "GRU"},
      [&](const char* op) { return node->op.find(op) != std::string::npos; });
}

/// The nodes that make a tensor from matched ones, the nearest to it first.
struct Piece {
  std::vector<const Node*> nodes;
  /// Whether a value that it is given is already too large for its type.
  bool inherits_overflow = false;

  /// The rest only convert its operands and its result.
  const Node* worker() const {
    if (const auto product = std::ranges::find_if(nodes, has_products); product != nodes.end())
      return *product;
    const Node* before =
        nodes[0]->op == "DequantizeLinear" ? nodes[0]->input(0)->producer : nullptr;
    return std::ranges::count(nodes, before) > 0 ? before : nodes[0];
  }
};

class Inquiry {
 public:
  Inquiry(const Probe& original, const Probe& converted, const Counterparts& matches)
      : original_(original), converted_(converted), expected_outputs_(original.outputs()) {
    const auto theirs = std::views::values(matches);
    const auto mine = std::views::keys(matches);
    const Trace expected = original.trace({theirs.begin(), theirs.end()});
    const Trace actual = converted.trace({mine.begin(), mine.end()});
    for (const Node& node : graph().nodes()) {
      for (const Edge* edge : node.outputs()) {
        if (!actual.contains(edge->name) || !expected.contains(matches.at(edge->name))) continue;
        const std::string& name = matches.at(edge->name);
        Match match{.name = name, .actual = actual.at(edge->name), .expected = expected.at(name)};
        if (is_same_kind(match.actual, match.expected))
          match.error = error_of(match.actual, match.expected);
        matches_.emplace(edge, std::move(match));
      }
    }
    drop_false_matches();
  }

  Blame first_divergence(const Tolerances& tolerances) const {
    for (const Node& node : graph().nodes()) {
      for (const Edge* edge : node.outputs()) {
        if (!matches_.contains(edge)) continue;
        const auto& [name, actual, expected, error] = matches_.at(edge);
        if (!difference(error ? in_type_of(expected, actual) : actual, expected,
                        tolerance_for(expected, tolerances)))
          continue;
        if (!are_comparable(actual, expected)) return {.first_divergence = edge};
        return {.first_divergence = edge,
                .max_abs_there = Deviation(actual.tensor(), expected.tensor()).max_abs};
      }
    }
    return {};
  }

  void find_culprits(Blame& blame) const {
    std::vector<Culprit>& found = blame.culprits;
    Progress progress("blaming", kMostCulprits);
    for (const auto& [edge, value, error] : results_of_pieces()) {
      const Piece piece = piece_before(*edge);
      const Match& match = matches_.at(edge);
      blame.pieces.push_back({piece.worker(), piece.inherits_overflow ? 0 : error, *match.error});
      if (found.size() == kMostCulprits || error == 0 || piece.inherits_overflow) continue;
      found.push_back(
          {.node = piece.worker(),
           .nodes = std::ssize(piece.nodes),
           .tensor = edge,
           .error = error,
           .output_error = output_error(original_, match.name, in_type_of(match.expected, value)),
           .dtype = value.tensor().dtype(),
           .actual = Statistics(value.tensor()),
           .expected = Statistics(match.expected.tensor())});
      progress.advance(1);
    }
    if (found.empty()) return;
    // A mask that went from -1e38 to -1e4 is far off, and changes nothing.
    const double worst = std::ranges::max(found, {}, &Culprit::output_error).output_error;
    std::erase_if(found, [&](const Culprit& c) { return c.output_error < kNegligible * worst; });
  }

 private:
  struct Match {
    /// In the original.
    std::string name;
    Value actual, expected;
    /// With all that it inherits. Nothing if the two cannot take each other's place.
    std::optional<double> error{};
  };
  struct Result {
    const Edge* edge;
    Value value;
    double error;
  };

  const Graph& graph() const { return *converted_.module.graph; }

  const Match* measured(const Edge* edge) const {
    const auto found = matches_.find(edge);
    return found != matches_.end() && found->second.error ? &found->second : nullptr;
  }

  double output_error(const std::vector<NamedValue>& outputs) const {
    Agreement agreement;
    agreement.add(in_order_of(expected_outputs_, outputs), expected_outputs_, "");
    return agreement.error();
  }

  double output_error(const Probe& model, const std::string& tensor, const Value& value) const {
    try {
      return output_error(model.outputs({{tensor, value}}));
    } catch (const Error&) {
      // Such as an index that is now out of range.
      return INFINITY;
    }
  }

  /// A tensor may keep its name or place and change its meaning, as when a scale moves from one
  /// layer to the next. Its error is then gone a step later, and neither model can take the
  /// other's.
  void drop_false_matches() {
    constexpr double kMuchMore = 4;
    constexpr double kBeyondRounding = 0.05;
    const double bearable = kMuchMore * output_error(converted_.outputs());
    std::unordered_map<const Edge*, double> error_next;
    for (const Node& node : std::views::reverse(graph().nodes())) {
      double passed_on = 0;
      for (const Edge* edge : node.outputs()) {
        const Match* match = measured(edge);
        if (match != nullptr &&
            *match->error > std::max(kBeyondRounding, kMuchMore * error_next[edge]) &&
            error_if_swapped(*edge, *match) > bearable)
          matches_.erase(edge);
        passed_on =
            std::max(passed_on, measured(edge) != nullptr ? *match->error : error_next[edge]);
      }
      for (const Edge* edge : node.dependencies())
        error_next[edge] = std::max(error_next[edge], passed_on);
    }
  }

  double error_if_swapped(const Edge& edge, const Match& match) const {
    return std::max(output_error(original_, match.name, in_type_of(match.expected, match.actual)),
                    output_error(converted_, edge.name, in_type_of(match.actual, match.expected)));
  }

  /// The largest error first, and among equal ones the earliest.
  std::vector<Result> results_of_pieces() const {
    std::vector<Result> results;
    Strings names;
    Trace replaced;
    for (const Node& node : graph().nodes()) {
      for (const Edge* edge : node.outputs()) {
        const Match* match = measured(edge);
        if (match == nullptr || match->error == 0) continue;
        results.push_back({.edge = edge, .value = {}, .error = 0});
        names.push_back(edge->name);
        replaced[edge->name] = in_type_of(match->actual, match->expected);
      }
    }
    const Trace values = converted_.trace(names, replaced);
    for (auto& [edge, value, error] : results) {
      value = values.at(edge->name);
      error = error_of(value, matches_.at(edge).expected);
    }
    std::ranges::stable_sort(results, std::greater{}, &Result::error);
    return results;
  }

  Piece piece_before(const Edge& tensor) const {
    Piece piece{.nodes = {tensor.producer}};
    std::set<const Node*> seen;
    for (size_t i = 0; i < piece.nodes.size(); ++i) {
      for (const Edge* edge : piece.nodes[i]->dependencies()) {
        if (const Match* match = measured(edge)) {
          const Value given = in_type_of(match->actual, match->expected);
          piece.inherits_overflow |= std::isinf(error_of(given, match->expected));
        } else if (edge->producer != nullptr && seen.insert(edge->producer).second) {
          piece.nodes.push_back(edge->producer);
        }
      }
    }
    return piece;
  }

  const Probe& original_;
  const Probe& converted_;
  std::vector<NamedValue> expected_outputs_;
  std::unordered_map<const Edge*, Match> matches_;
};

}  // namespace

bool Culprit::overflows() const {
  const Tensor largest = scalar_of(std::max(-expected.min, expected.max));
  return std::isinf(error) && !std::isfinite(to_scalar<double>(cast(largest, dtype)));
}

Blame blame(const Probe& original, const Probe& converted, const Counterparts& matches,
            const Tolerances& tolerances) {
  const Inquiry inquiry(original, converted, matches);
  Blame found = inquiry.first_divergence(tolerances);
  inquiry.find_culprits(found);
  return found;
}

}  // namespace onnxkit
