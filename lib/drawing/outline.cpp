#include "drawing/outline.hpp"

#include <numeric>
#include <queue>

#include "core/text.hpp"
#include "drawing/repeats.hpp"
#include "graph/module.hpp"
#include "ops/table.hpp"
#include "reports/wording.hpp"

namespace onnxkit {
namespace {

/// A level with more boxes is divided.
constexpr int64_t kMostBoxes = 48;
/// A group of fewer nodes would cost a click, and save nothing.
constexpr int64_t kLeastNodes = 4;

constexpr auto kSlightFamilies = std::to_array<std::string_view>(
    {"arithmetic", "constant", "conversion", "indexing", "layout", "logic", "shape"});

int64_t nodes_in(std::span<Box* const> boxes) {
  return std::transform_reduce(boxes.begin(), boxes.end(), int64_t{0}, std::plus{},
                               [](const Box* box) { return box->nodes; });
}

bool is_slight(const Operator& op) { return std::ranges::count(kSlightFamilies, op.family) > 0; }

/// Whether it is a node that only makes a mask, a position or the like.
bool is_slight(const Box& box) {
  const Operator* op =
      box.node != nullptr && box.children.empty() ? find_operator(*box.node) : nullptr;
  return op != nullptr && is_slight(*op);
}

}  // namespace

std::string without_numbers(std::string_view name) {
  std::string pattern;
  for (const char letter : name) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (!is_digit || !pattern.ends_with('*')) pattern += is_digit ? '*' : letter;
  }
  return pattern;
}

InnerValues::InnerValues(const Graph& top, FunctionRef<bool(const Node&)> is_shown) {
  for_each_node(top, [&](const Node& node) {
    const Operator* op = find_operator(node);
    const bool from_fixed =
        std::ranges::all_of(node.dependencies(), [&](const Edge* edge) { return has(*edge); });
    const bool is_result = std::ranges::any_of(node.outputs(), [&](const Edge* edge) {
      return std::ranges::any_of(edge->readers, [&](const Node* reader) {
        return reader->op.empty() && &reader->graph() == &node.graph();
      });
    });
    if (op != nullptr && !is_result && !is_shown(node) && !op->is(Random) &&
        (op->is(Static) || from_fixed))
      nodes_.insert(&node);
  });
}

Outline::Outline(const Graph& top, const InnerValues& inner) : inner_(inner) {
  Box& root = add({});
  root.children = level_of(top);
  root.nodes = nodes_in(root.children);
  for (Box* child : root.children) child->parent = &root;
}

Box& Outline::add(Box box) {
  Box& added = boxes_.emplace_back(std::move(box));
  added.index = boxes_.size() - 1;
  added.nodes += nodes_in(added.children);
  for (Box* child : added.children) child->parent = &added;
  return added;
}

Box& Outline::group(std::string title, std::string name, Boxes children) {
  return add({.name = std::move(name), .title = std::move(title), .children = std::move(children)});
}

const Box* Outline::box_of(const Node* node) const {
  const auto found = owners_.find(node);
  return found != owners_.end() ? found->second : nullptr;
}

const Box* Outline::source_of(const Edge& edge) const {
  const auto found = owners_.find(&edge);
  return found != owners_.end() ? found->second : box_of(edge.producer);
}

Outline::Boxes Outline::level_of(const Graph& graph) {
  Boxes inputs;
  for (const Edge* input : graph.inputs) {
    if (!inner_.has(*input))
      inputs.push_back(owners_[input] =
                           &add({.kind = Box::Input, .name = input->name, .value = input}));
  }
  std::vector<const Node*> nodes;
  for (const Node& node : graph.nodes()) {
    if (!inner_.has(&node)) nodes.push_back(&node);
  }
  std::unordered_map<const Box*, Strings> scopes;
  std::vector<Strings> paths = scopes_of(nodes);
  for (size_t i = 0; i < nodes.size(); ++i) {
    Boxes bodies;
    for (const Subgraph& body : nodes[i]->subgraphs)
      bodies.push_back(&group(body.name, "", level_of(*body.graph)));
    Box& box = add({.kind = Box::Operator,
                    .name = label_of(*nodes[i]),
                    .node = nodes[i],
                    .children = bodies,
                    .nodes = 1});
    scopes[owners_[nodes[i]] = &box] = std::move(paths[i]);
  }
  Boxes operators;
  for (const Node* node : in_wiring_order(nodes)) operators.push_back(owners_.at(node));
  Boxes outputs;
  for (size_t i = 0; i < graph.outputs.size(); ++i)
    outputs.push_back(
        &add({.kind = Box::Output, .name = graph.outputs[i].name, .value = graph.results()[i]}));
  Boxes level = ports(inputs);
  constexpr size_t kSeenAtOnce = 24;
  for (const Boxes& more :
       {operators.size() <= kSeenAtOnce ? operators : by_scope(operators, scopes, 0),
        ports(outputs)})
    level.insert(level.end(), more.begin(), more.end());
  return level;
}

Outline::Boxes Outline::ports(Boxes single) {
  constexpr size_t kMostPorts = 8;
  if (single.size() <= kMostPorts) return single;
  std::map<std::string, Boxes> alike;
  for (Box* port : single) alike[without_numbers(port->name)].push_back(port);
  if (alike.size() > kMostPorts)
    return {&group(single[0]->kind == Box::Input ? "Inputs" : "Outputs", "", by_cuts(single))};
  Boxes level;
  for (const auto& [pattern, members] : alike)
    level.push_back(members.size() == 1 ? members[0] : &group(pattern, "", by_cuts(members)));
  return level;
}

Outline::Boxes Outline::by_scope(const Boxes& boxes,
                                 const std::unordered_map<const Box*, Strings>& scopes,
                                 size_t depth) {
  const auto scope_of = [&](const Box* box) {
    return depth < scopes.at(box).size() ? scopes.at(box)[depth] : "";
  };
  std::map<std::string, Boxes> members;
  for (Box* box : boxes) members[scope_of(box)].push_back(box);
  if (members.size() == 1 && !members.contains("")) return by_scope(boxes, scopes, depth + 1);
  Boxes level;
  for (Box* box : boxes) {
    const std::string scope = scope_of(box);
    const Boxes& inside = members[scope];
    if (scope.empty() || nodes_in(inside) < kLeastNodes || inside.size() == 1) {
      level.push_back(box);
    } else if (box == inside.back()) {
      const Strings& path = scopes.at(box);
      level.push_back(&group(scope, join({path.begin(), path.begin() + depth + 1}, "/"),
                             by_scope(inside, scopes, depth + 1)));
    }
  }
  if (level.size() < boxes.size()) level = by_slightness(level);
  return std::ssize(level) <= kMostBoxes ? level : by_cuts(by_repeats(level));
}

/// Beside whole layers, a long run of slight nodes would take most of the room.
Outline::Boxes Outline::by_slightness(const Boxes& boxes) {
  constexpr int64_t kShortestRun = 6;
  Boxes level;
  for (auto first = boxes.begin(); first != boxes.end();) {
    const auto last =
        std::find_if(first, boxes.end(), [](const Box* box) { return !is_slight(*box); });
    const Boxes run(first, std::max(last, first + 1));
    if (std::ssize(run) < kShortestRun) {
      level.insert(level.end(), run.begin(), run.end());
    } else {
      const std::string& start = run.front()->node->op;
      const std::string& end = run.back()->node->op;
      level.push_back(&group(start == end ? start : str("{} to {}", start, end), "", by_cuts(run)));
    }
    first += std::ssize(run);
  }
  return level;
}

Outline::Boxes Outline::by_repeats(const Boxes& boxes) {
  Boxes level;
  for (auto first = boxes.begin(); first != boxes.end();) {
    const auto last =
        std::find_if(first, boxes.end(), [](const Box* box) { return box->node == nullptr; });
    std::vector<const Node*> nodes;
    for (const Box* box : std::span(first, last)) nodes.push_back(box->node);
    auto next = first;
    for (const Repeat& repeat : find_repeats(nodes)) {
      level.insert(level.end(), next, first + repeat.first);
      Boxes blocks;
      for (next = first + repeat.first; next != first + repeat.end(); next += repeat.period) {
        const Boxes block(next, next + repeat.period);
        if (repeat.period < kLeastNodes) {
          blocks.insert(blocks.end(), block.begin(), block.end());
        } else {
          blocks.push_back(
              &group(str("Block {} of {}", blocks.size() + 1, repeat.count), "", by_cuts(block)));
        }
      }
      if (nodes_in(blocks) >= 2 * kLeastNodes && blocks.size() < boxes.size())
        blocks = {&group(str("{} equal blocks", with_commas(repeat.count)), "", by_cuts(blocks))};
      level.insert(level.end(), blocks.begin(), blocks.end());
    }
    const auto end = last == boxes.end() ? last : last + 1;
    level.insert(level.end(), next, end);
    first = end;
  }
  return level;
}

/// For each place, the number of boxes before it that are read from it on.
Ints Outline::crossings(const Boxes& boxes) const {
  std::unordered_map<const Box*, int64_t> places;
  Ints last_read(boxes.size());
  for (int64_t i = 0; i < std::ssize(boxes); ++i) {
    last_read[i] = i;
    for_each_box(*boxes[i], [&](const Box& inside) {
      places[&inside] = i;
      for (const Edge* value : values_read_by(inside)) {
        if (const auto source = places.find(source_of(*value)); source != places.end())
          last_read[source->second] = i;
      }
    });
  }
  Ints counts(boxes.size() + 1);
  for (size_t i = 0; i < boxes.size(); ++i) {
    ++counts[i + 1];
    --counts[last_read[i] + 1];
  }
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  return counts;
}

/// Cuts where the graph is narrowest, near even distances.
Outline::Boxes Outline::by_cuts(const Boxes& boxes) {
  constexpr int64_t kParts = 16;
  const int64_t count = std::ssize(boxes);
  if (count <= kMostBoxes) return boxes;
  const int64_t usual = std::max(kMostBoxes / 3, ceil_div(count, kParts));
  const Ints widths = crossings(boxes);
  Boxes level;
  for (int64_t first = 0; first < count;) {
    int64_t end = count;
    if (count - first > usual * 3 / 2) {
      const auto cost = [&](int64_t at) {
        return std::pair(widths[at], std::abs(at - first - usual));
      };
      end = first + usual;
      for (int64_t at = first + usual / 2; at <= std::min(first + usual * 3 / 2, count - usual / 2);
           ++at)
        end = cost(at) < cost(end) ? at : end;
    }
    level.push_back(&group(str("Part {}", level.size() + 1), "",
                           by_cuts({boxes.begin() + first, boxes.begin() + end})));
    first = end;
  }
  return level;
}

std::unordered_set<const Box*> Outline::overview(size_t most) const {
  const auto is_smaller = [](const Box* a, const Box* b) {
    return std::pair(a->nodes, b->index) < std::pair(b->nodes, a->index);
  };
  std::priority_queue<const Box*, std::vector<const Box*>, decltype(is_smaller)> closed;
  std::unordered_set<const Box*> open;
  size_t seen = 0;
  for (closed.push(&root()); !closed.empty();) {
    // Boxes of about one size open together, or none of them.
    std::vector<const Box*> peers;
    for (; !closed.empty() && (peers.empty() || closed.top()->nodes * 5 >= peers[0]->nodes * 4);
         closed.pop()) {
      seen += peers.emplace_back(closed.top())->children.size();
    }
    if (!open.empty() && seen > most) break;
    for (const Box* box : peers) {
      open.insert(box);
      for (const Box* child : box->children) {
        if (!child->children.empty() && (child->nodes > 0 || box->node != nullptr))
          closed.push(child);
      }
    }
  }
  return open;
}

void for_each_box(const Box& box, FunctionRef<void(const Box&)> visit) {
  visit(box);
  for (const Box* child : box.children) for_each_box(*child, visit);
}

std::vector<const Edge*> values_read_by(const Box& box) {
  if (box.kind == Box::Output) return {box.value};
  std::vector<const Edge*> values;
  if (box.node != nullptr)
    std::ranges::remove_copy(box.node->inputs(), std::back_inserter(values), nullptr);
  return values;
}

std::string contents_of(const Box& group) {
  constexpr size_t kMostNamed = 3;
  std::map<std::string, int64_t> counts;
  int64_t ports = 0;
  for_each_box(group, [&](const Box& box) {
    if (box.node != nullptr) ++counts[box.node->op];
    ports += box.value != nullptr ? 1 : 0;
  });
  if (counts.empty()) return plural(ports, "tensor");
  std::vector<std::pair<std::string, int64_t>> ranked(counts.begin(), counts.end());
  std::ranges::stable_sort(ranked, std::greater{}, [](const auto& entry) {
    const Operator* op = find_operator(entry.first);
    return std::tuple(op == nullptr || op->macs, op == nullptr || !is_slight(*op), entry.second);
  });
  Strings parts;
  for (const auto& [op, count] : std::span(ranked).first(std::min(ranked.size(), kMostNamed)))
    parts.push_back(str("{}{}", count > 1 ? with_commas(count) + " " : "", unqualified_name(op)));
  return join(parts, " · ");
}

}  // namespace onnxkit
