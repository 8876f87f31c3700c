#include "formats/okm_guards.hpp"

#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "graph/input_axes.hpp"

namespace onnxkit {
namespace {

using nlohmann::json;

/// In the order of Condition::Relation and of Dim::Operation.
constexpr auto kRelations = std::to_array<std::string_view>({"=", "!=", "<=", "broadcast"});
constexpr auto kOperations =
    std::to_array<std::string_view>({"//", "%", "min", "max", "broadcast", "+", "*"});

template <class Enum>
Enum named(std::span<const std::string_view> names, const json& word) {
  const auto found = std::ranges::find(names, word.get<std::string>());
  require(found != names.end(), "the word {} is not known", quote(word.get<std::string>()));
  return static_cast<Enum>(found - names.begin());
}

/// The library would cast a fraction, however large.
int64_t integer(const json& number) {
  require(number.is_number_integer(), "a number is not whole");
  return number.get<int64_t>();
}

json write_size(const Dim& size, const std::map<std::string, InputAxis>& axes) {
  json tokens = json::array();
  for (const Dim::Token& token : size.to_postfix()) {
    if (const auto* number = std::get_if<int64_t>(&token)) {
      tokens.push_back(*number);
    } else if (const auto* symbol = std::get_if<std::string>(&token)) {
      tokens.push_back(json::array({axes.at(*symbol).input, axes.at(*symbol).axis}));
    } else {
      tokens.push_back(kOperations.at(static_cast<size_t>(std::get<Dim::Operation>(token))));
    }
  }
  return tokens;
}

std::string read_symbol(const json& pair, const Graph& top) {
  const InputAxis place{static_cast<size_t>(integer(pair.at(0))),
                        static_cast<size_t>(integer(pair.at(1)))};
  require(place.input < top.inputs.size(), "there is no input {}", place.input);
  const std::optional<Declaration>& declared = top.inputs[place.input]->declared;
  require(declared && declared->type.is_tensor() && declared->type.shape &&
              place.axis < declared->type.shape->size(),
          "input {} has no axis {}", place.input, place.axis);
  return axis_symbol(top, place);
}

Dim read_size(const json& list, const Graph& top) {
  std::vector<Dim::Token> tokens;
  for (const json& token : list) {
    if (token.is_array()) {
      tokens.emplace_back(read_symbol(token, top));
    } else if (token.is_string()) {
      tokens.emplace_back(named<Dim::Operation>(kOperations, token));
    } else {
      tokens.emplace_back(integer(token));
    }
  }
  return Dim::from_postfix(tokens);
}

}  // namespace

std::string write_guards(const Graph& top) {
  const std::map<std::string, InputAxis> axes = axes_by_symbol(top);
  const std::vector<const Graph*> graphs = all_graphs(top);
  json list = json::array();
  for (size_t i = 0; i < graphs.size(); ++i) {
    for (const auto& [condition, node] : graphs[i]->guards) {
      list.push_back({{"graph", i},
                      {"node", node},
                      {"left", write_size(condition.left, axes)},
                      {"relation", kRelations.at(condition.relation)},
                      {"right", write_size(condition.right, axes)}});
    }
  }
  return list.empty() ? "" : list.dump();
}

void read_guards(std::string_view text, Graph& top) {
  if (text.empty()) return;
  std::vector<Graph*> graphs;
  for_each_graph(top, [&](Graph& graph) { graphs.push_back(&graph); });
  try {
    const json list = json::parse(text);
    for (const json& entry : list) {
      const int64_t graph = integer(entry.at("graph"));
      require(graph >= 0 && graph < std::ssize(graphs), "there is no graph {}", graph);
      graphs[graph]->guards.add(
          {.condition = {.relation = named<Condition::Relation>(kRelations, entry.at("relation")),
                         .left = read_size(entry.at("left"), top),
                         .right = read_size(entry.at("right"), top)},
           .node = printable(entry.at("node").get<std::string>())});
    }
  } catch (const json::exception& error) {
    fail("{}", printable(error.what()));
  }
}

}  // namespace onnxkit
