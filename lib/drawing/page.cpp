#include "drawing/page.hpp"

#include "core/text.hpp"
#include "core/unicode.hpp"
#include "drawing/dot_text.hpp"
#include "drawing/layouts.hpp"
#include "drawing/levels.hpp"
#include "drawing/page_values.hpp"
#include "formats/onnx/doc_strings.hpp"
#include "graph/edit.hpp"
#include "graph/weights.hpp"
#include "ops/table.hpp"
#include "passes/functions.hpp"
#include "passes/infer.hpp"
#include "passes/schema_checks.hpp"
#include "passes/validate.hpp"
#include "reports/quantisation.hpp"
#include "reports/wording.hpp"
#include "verify/sample_inputs.hpp"
#include "viewer_page.hpp"

namespace onnxkit {
namespace {

constexpr size_t kOverviewBoxes = 60;

/// Each call becomes a scope of its own. Gives the function of each.
std::map<std::string, std::string> open_functions(Module& module, Strings& problems) {
  std::map<std::string, std::string> functions;
  if (module.functions.empty()) return functions;
  Module opened = module.clone();
  for_each_graph(*opened.graph, [&](Graph& graph) {
    for (Node& node : graph.nodes()) {
      if (opened.function_of(node) == nullptr) continue;
      if (node.name.empty())
        node.name = str("{}_{}", unqualified_name(node.op), functions.size() + 1);
      functions[node.name.substr(node.name.starts_with('/') ? 1 : 0)] = node.op;
    }
  });
  try {
    inline_functions(opened, Inlining::Local);
    module = std::move(opened);
  } catch (const Error& error) {
    problems.emplace_back(error.what());
  }
  return functions;
}

/// The first line is a bold title. The page's font is not known here, so the width is generous.
Layouts::Size size_for(const Strings& lines, bool opens) {
  double width = 0;
  for (const std::string& line : lines)
    width = std::max(
        width, static_cast<double>(display_width(line)) * (&line == lines.data() ? 7.8 : 5.9));
  return {static_cast<int>(round_up(static_cast<int64_t>(width) + (opens ? 44 : 20), 12)),
          13 + 14 * static_cast<int>(lines.size())};
}

class Page {
 public:
  Page(Module module, const PageSettings& settings)
      : settings_(settings),
        problems_(settings.problems),
        module_(std::move(module)),
        functions_(open_functions(module_, problems_)),
        inferred_(inferred_with_problems()),
        inner_(*module_.graph,
               [&](const Node& node) {
                 return is_unused(node) || faults_.contains(&node) ||
                        (mark_of(node) && !mark_of(node)->change.empty());
               }),
        outline_(*module_.graph, inner_),
        levels_(levels_of(outline_)),
        sizes_(sample_sizes(*module_.graph, {}).front()) {}

  Json data() {
    Json boxes = Json::array();
    const auto open = outline_.overview(kOverviewBoxes);
    for (const Box& box : outline_.boxes()) {
      Json& fields = boxes.emplace_back(describe(box));
      if (open.contains(&box)) fields["isOpen"] = true;
    }
    for (const Box& box : outline_.boxes()) {
      if (!box.children.empty() || box.parent == nullptr) add_level(box, boxes);
    }
    for_each_node(*module_.graph, [&](const Node& node) {
      if (inner_.has(&node))
        add_node(node, boxes.emplace_back(Json{{"kind", "inner"}, {"name", label_of(node)}}));
    });
    return {{"title", settings_.title}, {"facts", facts()},
            {"problems", problems_},    {"boxes", boxes},
            {"values", values_.take()}, {"layouts", layouts_.compute()}};
  }

 private:
  Inferred inferred_with_problems() {
    Inferred inferred;
    try {
      inferred = infer(module_);
    } catch (const Error& error) {
      problems_.emplace_back(error.what());
    }
    for (const Error& problem : inferred.problems) problems_.emplace_back(problem.what());
    // A problem begins with its node's description.
    std::multimap<std::string, std::string> by_node;
    for (const std::string& problem : problems_) {
      for (size_t at = problem.find(": "); at != std::string::npos; at = problem.find(": ", at + 1))
        by_node.emplace(problem.substr(0, at), problem.substr(at + 2));
    }
    for_each_node(*module_.graph, [&](const Node& node) {
      if (mark_of(node) != nullptr && mark_of(node)->change == "removed") return;
      if (const auto found = by_node.find(onnxkit::describe(node)); found != by_node.end())
        faults_[&node] = found->second;
      try {
        if (!came_early(node)) check_against_schema(node);
      } catch (const Error& error) {
        faults_.emplace(&node, error.what());
      }
    });
    std::erase_if(problems_, [&](const std::string& problem) {
      return std::ranges::any_of(faults_, [&](const auto& fault) {
        return problem.starts_with(onnxkit::describe(*fault.first));
      });
    });
    return inferred;
  }

  const Mark* mark_of(const Node& node) const {
    const auto found = settings_.marks.find(label_of(node));
    if (found != settings_.marks.end()) return &found->second;
    const auto by_output =
        node.outputs().empty() ? settings_.marks.end() : settings_.marks.find(node.output().name);
    return by_output != settings_.marks.end() ? &by_output->second : nullptr;
  }

  Strings lines_of(const Box& box) const {
    if (box.value != nullptr) return {box.name, edge_label(box.value->type)};
    if (box.node == nullptr) {
      const auto function = functions_.find(box.name);
      return {box.title + (function != functions_.end()
                               ? str(" ({})", unqualified_name(function->second))
                               : ""),
              contents_of(box)};
    }
    Strings lines = node_lines(*box.node, [&](const Edge& edge) { return inner_.has(edge); });
    // The frame around it says the rest of its name.
    const Box* scope = box.parent;
    while (scope->parent != nullptr && (scope->name.empty() || scope->node != nullptr))
      scope = scope->parent;
    const size_t start = box.name.find(scope->name + "/");
    const std::string name =
        start <= 1 ? box.name.substr(start + scope->name.size() + 1) : box.name;
    if (name != box.node->op) lines.insert(lines.begin(), name);
    lines.emplace(lines.begin(), unqualified_name(box.node->op));
    return lines;
  }

  Json describe(const Box& box) {
    constexpr std::array kKinds = {"group", "operator", "input", "output"};
    constexpr size_t kLongestLine = 44;
    Strings lines = lines_of(box);
    for (std::string& line : lines) line = shortened(printable(line), kLongestLine);
    std::erase(lines, "");
    Json fields = {{"kind", kKinds.at(box.kind)}, {"name", box.name}, {"lines", lines}};
    if (box.node != nullptr) add_node(*box.node, fields);
    if (box.value != nullptr)
      fields[box.kind == Box::Input ? "outputs" : "inputs"] = {values_.number_of(*box.value)};
    return fields;
  }

  void add_node(const Node& node, Json& fields) {
    fields.update({{"op", node.op},
                   {"inputs", values_.numbers_of(node.inputs())},
                   {"outputs", values_.numbers_of(node.outputs())}});
    const Operator* op = find_operator(node.op);
    fields["family"] = is_shape_arithmetic(node) ? "sizes" : family_of(node);
    for (const Attribute& attribute : node.attributes)
      fields["attributes"].push_back(Json::array({attribute.name, in_full(node, attribute)}));
    if (const std::string doc = node_doc_string(node.extras); !doc.empty()) fields["doc"] = doc;
    for (const Edge* input : node.inputs()) {
      const Weight* weight = input != nullptr ? stored_weight(*input) : nullptr;
      if (weight != nullptr && counted_.insert(input).second)
        fields["parameters"] = fields.value("parameters", int64_t{0}) + weight->size();
    }
    if (const auto found = inferred_.macs.find(&node); found != inferred_.macs.end()) {
      if (const auto macs = at_sample_sizes(found->second)) fields["macs"] = *macs;
    }
    if (const auto form = quantised_form(node, inferred_)) fields["quantised"] = *form;
    if (faults_.contains(&node)) {
      fields["invalid"] = faults_.at(&node);
    } else if (op == nullptr && !has_function(node)) {
      fields["unsupported"] = true;
    }
    if (const Mark* mark = mark_of(node)) add_mark(*mark, fields);
  }

  std::optional<int64_t> at_sample_sizes(const Dim& count) const {
    try {
      const Dim number = count.substituted(sizes_);
      return number.is_number() ? std::optional(number.number()) : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  bool has_function(const Node& node) const {
    try {
      return function_for(module_, node) != nullptr;
    } catch (const Error&) {
      return false;
    }
  }

  /// Lists are cut only where they are a model's data, as a tree's are.
  static std::string in_full(const Node& node, const Attribute& attribute) {
    constexpr size_t kLongest = 2000;
    if (attribute.name == "to" && node.op == "Cast" && !node.outputs().empty())
      return str("{}", node.output().type.dtype);
    if (const auto* text = std::get_if<std::string>(&attribute.content))
      return text->substr(0, kLongest);
    return onnxkit::describe(attribute);
  }

  static void add_mark(const Mark& mark, Json& fields) {
    // JSON has no infinity.
    const auto finite = [](double error) {
      return std::min(error, std::numeric_limits<double>::max());
    };
    if (!mark.change.empty()) fields.update({{"change", mark.change}, {"changes", mark.details}});
    if (mark.error)
      fields.update(
          {{"error", finite(*mark.error)}, {"ownError", finite(mark.own_error.value_or(0))}});
    if (mark.milliseconds) fields.update({{"ms", *mark.milliseconds}, {"kernel", mark.kernel}});
  }

  void add_level(const Box& box, Json& boxes) {
    constexpr size_t kLongestName = 26;
    const Level& level = levels_[box.index];
    std::vector<Strings> lines;
    Json children = Json::array();
    Json stubs = Json::array();
    for (const Box* child : box.children) {
      children.push_back(child->index);
      lines.push_back(boxes[child->index]["lines"]);
    }
    for (const auto& [leaves, values] : level.stubs) {
      const std::string pattern = without_numbers(values[0]->name);
      const auto fits = [&](const Edge* value) { return without_numbers(value->name) == pattern; };
      const std::string name = std::ranges::all_of(values, fits)
                                   ? printable(values.size() > 1 ? pattern : values[0]->name)
                                   : plural(std::ssize(values), "tensor");
      lines.push_back({shortened(name, kLongestName)});
      stubs.push_back({{"leaves", leaves}, {"value", values_.number_of(*values[0])}});
    }
    const auto title = [&](size_t place) {
      return lines[place].empty() ? "" : shortened(lines[place][0], kLongestName);
    };
    for (const auto& [from, to, value] : level.far_sources) lines[to].push_back("← " + title(from));
    for (const auto& [from, to, value] : level.far_targets) lines[from].push_back("→ " + title(to));
    std::vector<Layouts::Size> sizes;
    for (size_t place = 0; place < lines.size(); ++place) {
      const bool is_child = place < children.size();
      (is_child ? boxes[box.children[place]->index] : stubs[place - children.size()])["lines"] =
          lines[place];
      sizes.push_back(size_for(lines[place], is_child && !box.children[place]->children.empty()));
      if (!is_child) sizes.back() = {sizes.back()[0] * 5 / 6, sizes.back()[1] - 7};
    }
    std::vector<Layouts::Arrow> arrows;
    Json carried = Json::array();
    for (const auto& [from, to, value] : level.arrows) {
      arrows.push_back({from, to});
      carried.push_back({from, to, values_.number_of(*value)});
    }
    boxes[box.index].update({{"children", children},
                             {"stubs", stubs},
                             {"arrows", carried},
                             {"layout", layouts_.request(sizes, arrows)}});
  }

  Json facts() const {
    auto rows = settings_.facts;
    Strings opsets;
    for (const auto& [domain, version] : module_.opsets)
      opsets.push_back(str("{} {}", domain.empty() ? "ai.onnx" : domain, version));
    rows.insert(rows.end(), {{"Producer", module_.producer_name + " " + module_.producer_version},
                             {"Opsets", join(opsets, ", ")},
                             {"Weights", in_bytes(weight_bytes(module_))},
                             {"Cost at", onnxkit::describe(sizes_)},
                             {"Description", model_doc_string(module_.extras)}});
    rows.insert(rows.end(), module_.metadata.begin(), module_.metadata.end());
    Json list = Json::array();
    for (const auto& [key, value] : rows) {
      constexpr size_t kLongest = 4000;
      if (value.find_first_not_of(' ') != std::string::npos)
        list.push_back(Json::array({key, value.substr(0, kLongest)}));
    }
    return list;
  }

  const PageSettings& settings_;
  Strings problems_;
  Module module_;
  std::map<std::string, std::string> functions_;
  std::unordered_map<const Node*, std::string> faults_;
  Inferred inferred_;
  InnerValues inner_;
  Outline outline_;
  std::vector<Level> levels_;
  Sizes sizes_;
  PageValues values_;
  Layouts layouts_;
  std::unordered_set<const Edge*> counted_;
};

}  // namespace

std::string page_of(Module module, const PageSettings& settings) {
  constexpr std::string_view kPlace = "{{model}}";
  std::string page(kViewerPage.substr(0, kViewerPage.find(kPlace)));
  // Without this character, no name can end the element or begin another.
  for (const char letter : on_one_line(Page(std::move(module), settings).data())) {
    page += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  }
  return page.append(kViewerPage.substr(kViewerPage.find(kPlace) + kPlace.size()));
}

}  // namespace onnxkit
