// Choosing what to draw, and joining it up.
#include <unordered_map>
#include <unordered_set>

#include "core/text.hpp"
#include "drawing/dot_text.hpp"
#include "drawing/drawing.hpp"
#include "drawing/outline.hpp"
#include "drawing/repeats.hpp"
#include "graph/edit.hpp"
#include "passes/infer.hpp"
#include "reports/wording.hpp"

namespace onnxkit {
namespace {

using Nodes = std::vector<const Node*>;

void skip_identities(Graph& top) {
  for_each_graph(top, [](Graph& graph) {
    for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
      Node& node = *next++;
      if (node.op != "Identity" || node.input(0) == nullptr || node.outputs().size() != 1) continue;
      replace_uses(node.output(), *node.input(0));
      graph.erase(node);
    }
  });
}

class Picture {
 public:
  Picture(const Graph& top, const DrawOptions& options) : options_(options) {
    text_ = R"(digraph model {
  graph [fontname="Helvetica", fontsize=11, ranksep=0.18, nodesep=0.3, pad=0.2, labeljust=l];
  node [fontname="Helvetica", fontsize=11, shape=box, style="rounded,filled", color="#5f6368", penwidth=0.6, height=0.3, margin="0.12,0.05"];
  edge [fontname="Helvetica", fontsize=8, color="#5f6368", fontcolor="#5f6368", arrowsize=0.6];
)";
    if (!options.expand)
      inner_ = InnerValues(top, [&](const Node& node) {
        return !options.around.empty() && label_of(node) == options.around;
      });
    if (!options.around.empty()) find_neighbourhood(top);
  }

  void draw(const Graph& top) { draw(top, ""); }

  /// The groups of `view`, opened as far as fits.
  void draw_overview(const Graph& top) {
    constexpr size_t kMostBoxes = 150;
    const Outline outline(top, inner_);
    draw_inside(outline.root(), outline.overview(kMostBoxes));
    for (const Box& box : outline.boxes()) {
      for (const Edge* value : values_read_by(box)) add_arrow(*value, ids_.at(key_of(box)));
    }
  }

  int64_t boxes() const { return boxes_; }

  std::string text() const { return text_ + arrows_ + "}\n"; }

 private:
  bool is_inside(const Edge& edge) const { return inner_.has(edge); }

  void find_neighbourhood(const Graph& top) {
    Nodes ring;
    Strings names;
    for_each_node(top, [&](const Node& node) {
      names.push_back(label_of(node));
      if (node.name == options_.around ||
          std::ranges::count(node.outputs(), options_.around, &Edge::name) > 0)
        ring.push_back(&node);
    });
    if (ring.empty())
      throw Error(str("the model has no node {}", quote(options_.around)),
                  did_you_mean(options_.around, names));
    centre_ = ring.front();
    inner_.show(centre_);
    near_.insert(ring.begin(), ring.end());
    for (int step = 0; step < options_.radius && !ring.empty(); ++step) {
      const auto reach = [&](const Node* other) {
        if (other != nullptr && !inner_.has(other) && near_.insert(other).second)
          ring.push_back(other);
      };
      for (const Node* node : std::exchange(ring, {})) {
        for (const Edge* input : node->dependencies()) reach(input->producer);
        for (const Edge* output : node->outputs()) std::ranges::for_each(output->readers, reach);
      }
    }
  }

  std::string add_box(const std::string& attributes) {
    std::string id = str("n{}", boxes_++);
    text_ += str("  {} [{}];\n", id, attributes);
    return id;
  }

  std::string add_port(const std::string& name, const Type& type) {
    return add_box(box_attributes(name, {edge_label(type)}, "#ffffff") +
                   ", style=filled, penwidth=1.4");
  }

  void open_cluster(const std::string& label, std::string_view colour) {
    text_ += str(
        R"(  subgraph cluster_{} {{ label=<<b>{}</b>>; style="rounded,filled"; color="#9aa0a6"; fillcolor="{}";)"
        "\n",
        boxes_++, markup(label), colour);
  }

  /// A shape is written where it changes, unless the picture may leave out that place.
  bool deserves_label(const Edge& edge) const {
    const Node* maker = edge.producer;
    if (maker == nullptr || is_shape_arithmetic(*maker)) return false;
    if (options_.depth > 0 || centre_ != nullptr) return true;
    return std::ranges::none_of(maker->inputs(), [&](const Edge* input) {
      return input != nullptr && !is_inside(*input) && input->type == edge.type;
    });
  }

  void add_arrow(const Edge& edge, const std::string& to) {
    const void* source = edge.producer != nullptr ? static_cast<const void*>(edge.producer) : &edge;
    if (!ids_.contains(source) || ids_.at(source) == to ||
        !joined_.emplace(ids_.at(source), to).second)
      return;
    // A shape is written once, however many nodes read it.
    const std::string label =
        deserves_label(edge) && labelled_.insert(&edge).second ? edge_label(edge.type) : "";
    arrows_ += str("  {} -> {}{};\n", ids_.at(source), to,
                   label.empty() ? "" : str(" [label=< {}>]", markup(label)));
  }

  void add_arrows(const Node& node) {
    for (const Edge* input : node.inputs()) {
      if (input != nullptr) add_arrow(*input, ids_.at(&node));
    }
  }

  void draw(const Node& node) {
    const std::string id = ids_[&node] =
        add_box(node_attributes(node, [&](const Edge& edge) { return is_inside(edge); }) +
                (&node == centre_ ? ", penwidth=2.5" : ""));
    add_arrows(node);
    for (const Subgraph& inner : node.subgraphs) {
      open_cluster(inner.name, "#fdf3f3");
      draw(*inner.graph, id);
      text_ += "  }\n";
    }
  }

  void draw_with_repeats(const Nodes& nodes) {
    const std::vector<Strings> scopes = scopes_of(nodes);
    int64_t next = 0;
    for (const Repeat& repeat : find_repeats(nodes)) {
      while (next < repeat.first) draw(*nodes[next++]);
      Strings shared = scopes[next];
      for (int64_t i = next; i < next + repeat.period; ++i)
        shared.erase(std::ranges::mismatch(shared, scopes[i]).in1, shared.end());
      open_cluster(str("{}x{}", shared.empty() ? "" : shared.back() + "  ", repeat.count),
                   "#f6f8fa");
      while (next < repeat.first + repeat.period) draw(*nodes[next++]);
      text_ += "  }\n";
      for (; next < repeat.end(); ++next) ids_[nodes[next]] = ids_.at(nodes[next - repeat.period]);
    }
    while (next < std::ssize(nodes)) draw(*nodes[next++]);
  }

  void draw_by_scope(const Nodes& nodes) {
    std::vector<Strings> scopes = scopes_of(nodes);
    std::map<Strings, Nodes> members;
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (std::ssize(scopes[i]) < options_.depth) continue;
      scopes[i].resize(options_.depth);
      members[scopes[i]].push_back(nodes[i]);
    }
    for (size_t i = 0; i < nodes.size(); ++i) {
      const auto group = members.find(scopes[i]);
      if (group == members.end() || group->second.size() == 1) {
        draw(*nodes[i]);
        continue;
      }
      const Node* first = group->second.front();
      if (nodes[i] == first) {
        ids_[first] = add_box(box_attributes(
            join(scopes[i], "/"), {plural(std::ssize(group->second), "node")}, "#dde6f3"));
      }
      ids_[nodes[i]] = ids_.at(first);
      add_arrows(*nodes[i]);
    }
  }

  /// `owner` is the box of the node whose subgraph this is.
  void draw(const Graph& graph, const std::string& owner) {
    const auto is_shown = [&](const Node* node) {
      return !inner_.has(node) && (centre_ == nullptr || near_.contains(node) || !owner.empty());
    };
    for (const Edge* input : graph.inputs) {
      if (!is_inside(*input) &&
          (centre_ == nullptr || std::ranges::any_of(input->readers, is_shown)))
        ids_[input] = add_port(input->name, input->type);
    }
    Nodes nodes;
    for (const Node& node : graph.nodes()) {
      if (is_shown(&node) || &node == centre_ || (centre_ != nullptr && encloses_centre(node)))
        nodes.push_back(&node);
    }
    if (options_.depth > 0) {
      draw_by_scope(nodes);
    } else if (options_.expand || centre_ != nullptr) {
      for (const Node* node : nodes) draw(*node);
    } else {
      draw_with_repeats(in_wiring_order(nodes));
    }
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      const Edge& result = *graph.results()[i];
      if (centre_ != nullptr && !ids_.contains(result.producer)) continue;
      labelled_.insert(&result);
      const std::string port = add_port(graph.outputs[i].name, result.type);
      add_arrow(result, port);
      if (!owner.empty()) arrows_ += str("  {} -> {} [style=dashed];\n", port, owner);
    }
  }

  static const void* key_of(const Box& box) {
    if (box.node != nullptr) return box.node;
    return box.kind == Box::Input ? static_cast<const void*>(box.value) : &box;
  }

  void draw_inside(const Box& outer, const std::unordered_set<const Box*>& open) {
    for (const Box* box : outer.children) {
      std::string id;
      if (box->value != nullptr) {
        id = add_port(box->name, box->value->type);
      } else if (box->node != nullptr) {
        id =
            add_box(node_attributes(*box->node, [&](const Edge& edge) { return is_inside(edge); }));
      } else if (!open.contains(box)) {
        id = add_box(box_attributes(box->title, {contents_of(*box)}, "#dde6f3"));
      }
      for_each_box(*box, [&](const Box& inside) { ids_[key_of(inside)] = id; });
      if (!open.contains(box)) continue;
      open_cluster(box->node != nullptr ? box->name : box->title, "#f6f8fa");
      draw_inside(*box, open);
      text_ += "  }\n";
    }
  }

  bool encloses_centre(const Node& node) const {
    bool found = false;
    for (const Subgraph& inner : node.subgraphs)
      for_each_node(*inner.graph, [&](const Node& other) { found = found || &other == centre_; });
    return found;
  }

  const DrawOptions& options_;
  InnerValues inner_;
  std::unordered_set<const Node*> near_;
  const Node* centre_ = nullptr;
  /// The box of each node and each input.
  std::unordered_map<const void*, std::string> ids_;
  std::set<std::pair<std::string, std::string>> joined_;
  std::unordered_set<const Edge*> labelled_;
  int64_t boxes_ = 0;
  std::string text_, arrows_;
};

}  // namespace

std::string draw_module(Module module, const DrawOptions& options) {
  infer(module);
  if (!options.expand) skip_identities(*module.graph);
  constexpr int64_t kMostBoxes = 300;
  Picture whole(*module.graph, options);
  whole.draw(*module.graph);
  if (whole.boxes() <= kMostBoxes || options.expand || options.depth > 0 || !options.around.empty())
    return whole.text();
  note("drawing groups in place of {} boxes; view can open them, and --expand draws all",
       with_commas(whole.boxes()));
  Picture overview(*module.graph, options);
  overview.draw_overview(*module.graph);
  return overview.text();
}

}  // namespace onnxkit
