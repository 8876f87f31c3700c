#include "drawing/repeats.hpp"

#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "reports/wording.hpp"

namespace onnxkit {
namespace {

/// No real block is longer, and the search takes time in step with this.
constexpr int64_t kLongestBlock = 400;
/// Folding fewer nodes than this away costs the reader more than it saves.
constexpr int64_t kLeastSaved = 3;

size_t signature_of(const Node& node) {
  std::string text = node.op;
  for (const Attribute& attribute : node.attributes) text += attribute.name + describe(attribute);
  for (const Edge* input : node.inputs())
    text += input != nullptr && input->constant ? describe(*input->constant) : ";";
  for (const Edge* output : node.outputs()) text += to_string(output->type);
  return std::hash<std::string>{}(node.subgraphs.empty() ? text : text + label_of(node));
}

class Finder {
 public:
  explicit Finder(const std::vector<const Node*>& nodes)
      : nodes_(nodes), scopes_(scopes_of(nodes)) {
    for (const Node* node : nodes) {
      positions_[node] = std::ssize(signatures_);
      signatures_.push_back(signature_of(*node));
      Ints& sources = sources_.emplace_back();
      for (const Edge* input : node->inputs()) sources.push_back(source_of(input));
    }
  }

  std::vector<Repeat> candidates() const {
    std::vector<Repeat> found;
    const int64_t size = std::ssize(nodes_);
    std::vector<bool> covered(size);
    for (int64_t period = 1; period <= std::min(kLongestBlock, size / 2); ++period) {
      for (int64_t first = 0, end = 0; first + period < size; first = end + 1) {
        for (end = first; end + period < size && recurs(first, end, period);) ++end;
        // Within a stretch of a shorter period, a longer one says nothing new.
        if (end - first < period ||
            (covered[first] && covered[end + period - 1] && end - first > 4 * period))
          continue;
        if (!is_chained(first, period)) continue;
        std::fill(covered.begin() + first, covered.begin() + end + period, true);
        found.push_back({.first = best_start(first, (end - first) % period),
                         .period = period,
                         .count = (end - first) / period + 1});
      }
    }
    return found;
  }

 private:
  int64_t source_of(const Edge* edge) const {
    const auto found = positions_.find(edge != nullptr ? edge->producer : nullptr);
    return found != positions_.end() ? found->second : -1;
  }

  /// Whether the node a period later is alike, and reads the same tensors or their successors. What
  /// the first block reads from before may come from anywhere.
  bool recurs(int64_t first, int64_t position, int64_t period) const {
    if (signatures_[position] != signatures_[position + period]) return false;
    return std::ranges::equal(sources_[position], sources_[position + period],
                              [&](int64_t early, int64_t late) {
                                return late == early || late == early + period || early < first;
                              });
  }

  /// Whether the second block reads the first. Blocks that lie side by side are no repetition.
  bool is_chained(int64_t first, int64_t period) const {
    const auto is_in_first = [&](const Edge* edge) {
      return source_of(edge) >= first && source_of(edge) < first + period;
    };
    return std::ranges::any_of(
        std::span(nodes_).subspan(first + period, period),
        [&](const Node* node) { return std::ranges::any_of(node->inputs(), is_in_first); });
  }

  /// Of the places where the stretch could start, the one that cuts the fewest name scopes.
  int64_t best_start(int64_t first, int64_t slack) const {
    const auto shared_scopes = [&](int64_t at) {
      if (at == 0) return int64_t{0};
      return std::ranges::mismatch(scopes_[at - 1], scopes_[at]).in1 - scopes_[at - 1].begin();
    };
    int64_t best = first + slack;
    for (int64_t at = best; at >= first; --at) {
      if (shared_scopes(at) < shared_scopes(best)) best = at;
    }
    return best;
  }

  const std::vector<const Node*>& nodes_;
  std::vector<Strings> scopes_;
  std::unordered_map<const Node*, int64_t> positions_;
  std::vector<size_t> signatures_;
  /// For each node, the positions of those that it reads.
  std::vector<Ints> sources_;
};

}  // namespace

std::vector<const Node*> in_wiring_order(const std::vector<const Node*>& nodes) {
  std::unordered_set<const Node*> waiting(nodes.begin(), nodes.end());
  std::vector<const Node*> order;
  const auto place = [&](const Node* root) {
    std::vector<const Node*> stack = {root};
    while (!stack.empty()) {
      const std::vector<Edge*> inputs = stack.back()->dependencies();
      const auto open = std::ranges::find_if(
          inputs, [&](const Edge* edge) { return waiting.contains(edge->producer); });
      if (open != inputs.end()) {
        stack.push_back((*open)->producer);
        continue;
      }
      if (waiting.erase(stack.back()) > 0) order.push_back(stack.back());
      stack.pop_back();
    }
  };
  // What many nodes read, such as a mask, comes before the first block and not within it.
  for (const Node* node : nodes) {
    if (node->outputs().empty()) continue;
    if (std::ranges::count_if(node->output().readers,
                              [&](const Node* reader) { return waiting.contains(reader); }) > 2)
      place(node);
  }
  std::ranges::for_each(std::views::reverse(nodes), place);
  return order;
}

std::vector<Repeat> find_repeats(const std::vector<const Node*>& nodes) {
  const auto saved = [](const Repeat& repeat) { return repeat.period * (repeat.count - 1); };
  std::vector<Repeat> candidates = Finder(nodes).candidates();
  std::ranges::stable_sort(candidates, std::greater{}, saved);
  std::map<int64_t, Repeat> chosen;
  for (const Repeat& repeat : candidates) {
    const auto after = chosen.lower_bound(repeat.end());
    const bool overlaps = after != chosen.begin() && std::prev(after)->second.end() > repeat.first;
    if (saved(repeat) >= kLeastSaved && !overlaps) chosen.emplace(repeat.first, repeat);
  }
  std::vector<Repeat> repeats;
  for (const auto& entry : chosen) repeats.push_back(entry.second);
  return repeats;
}

}  // namespace onnxkit
