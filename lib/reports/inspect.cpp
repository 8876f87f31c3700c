#include <cmath>

#include "core/text.hpp"
#include "formats/onnx/doc_strings.hpp"
#include "graph/edge_table.hpp"
#include "graph/edit.hpp"
#include "graph/weights.hpp"
#include "kernels/pack.hpp"
#include "passes/facts.hpp"
#include "passes/functions.hpp"
#include "passes/infer.hpp"
#include "passes/validate.hpp"
#include "reports/json.hpp"
#include "reports/quantisation.hpp"
#include "reports/reports.hpp"
#include "reports/table.hpp"
#include "reports/wording.hpp"

namespace onnxkit {
namespace {

std::string domain_label(const std::string& domain) { return domain.empty() ? "ai.onnx" : domain; }

/// The most memory that the tensors between nodes take at once, if the graph runs as written.
std::optional<int64_t> peak_activation_bytes(const Graph& graph) {
  EdgeTable<int64_t> waiting(graph);
  for (const Node& node : graph.nodes()) {
    for (const Edge* edge : node.dependencies()) ++waiting[*edge];
  }
  for (const Edge* edge : graph.results()) ++waiting[*edge];
  EdgeTable<int64_t> sizes(graph);
  int64_t live = 0;
  const auto add = [&](const Edge* edge) {
    const auto shape = edge->type.static_shape();
    if (shape && !edge->constant && !edge->default_value)
      live = checked_add(live, sizes[*edge] = stored_size(edge->type.dtype, *shape));
    return shape.has_value() || waiting[*edge] == 0;
  };
  if (!std::ranges::all_of(graph.inputs, add)) return std::nullopt;
  int64_t peak = live;
  for (const Node& node : graph.nodes()) {
    if (!std::ranges::all_of(node.outputs(), add)) return std::nullopt;
    peak = std::max(peak, live);
    for (const Edge* edge : node.dependencies()) live -= --waiting[*edge] == 0 ? sizes[*edge] : 0;
  }
  return peak;
}

class Inspection {
 public:
  explicit Inspection(Module module) : module_(std::move(module)), graph_(*module_.graph) {
    // A default is a weight until someone overrides it.
    for (Edge* input : graph_.inputs) {
      if (input->default_value && !input->type.shape)
        input->type = Fact::of(*input->default_value).type;
    }
    inferred_ = infer(module_);
    problems_ = inferred_.problems;
    try {
      Module inlined = module_.clone();
      inline_functions(inlined);
      for (const auto& entry : unsupported_operators(inlined)) missing_.push_back(entry.first);
    } catch (const Error& error) {
      problems_.push_back(error);
    }
  }

  Report report(const std::string& source, const InspectOptions& options) {
    origin(source);
    ports();
    weights();
    json_["quantisation"] = describe_quantisation(graph_, inferred_, totals_);
    cost();
    support();
    text_ = summary_.text() + text_;
    operators();
    if (options.nodes) nodes();
    if (options.tensors) tensors();
    if (options.weights) {
      Json rows = Json::array();
      text_ += "\n" + weight_table(module_, rows);
      json_["weights"] = rows;
    }
    return make_report(text_, std::move(json_));
  }

 private:
  void origin(const std::string& source) {
    Strings opsets;
    Json versions = Json::object();
    for (const auto& [domain, version] : module_.opsets) {
      opsets.push_back(str("{} {}", domain_label(domain), version));
      versions[domain_label(domain)] = version;
    }
    const std::string producer =
        module_.producer_name +
        (module_.producer_version.empty() ? "" : " " + module_.producer_version);
    if (!source.empty()) summary_.add({"Model", source});
    if (!producer.empty()) summary_.add({"Producer", producer});
    summary_.add({"Opsets", str("{} (IR version {})", join(opsets, ", "), module_.ir_version)});
    Json metadata = Json::object();
    for (const auto& [key, value] : module_.metadata) {
      constexpr size_t kLongest = 60;
      summary_.add(
          {metadata.empty() ? "Metadata" : "",
           key + ": " + value.substr(0, kLongest) + (value.size() > kLongest ? "..." : "")});
      metadata[key] = value;
    }
    json_ = {{"ir_version", module_.ir_version},
             {"opsets", versions},
             {"producer", producer},
             {"metadata", metadata}};
    const About facts = about(module_);
    json_["about"] = {
        {"producer_name", module_.producer_name}, {"domain", facts.domain},
        {"model_version", facts.version},         {"doc_string", facts.doc_string},
        {"graph_name", module_.graph->name},      {"graph_doc_string", facts.graph_doc_string}};
  }

  void ports() {
    constexpr size_t kMostShown = 12;
    Table table("knt");
    const auto show = [&](const char* title, size_t index, size_t count, const std::string& name,
                          const std::string& type) {
      if (index < kMostShown) table.add({index == 0 ? title : "", name, type});
      if (index == kMostShown) table.add({"", str("... and {} more", count - index)});
    };
    Json inputs = Json::array();
    for (const Edge* input : graph_.inputs) {
      show("Inputs", inputs.size(), graph_.inputs.size(), input->name,
           to_string(input->type) + (input->default_value ? " (has a default)" : ""));
      Json fields = describe_value(input->name, input->type);
      fields["declared_shape"] = describe_shape(input->declared.value_or(Declaration{}).type);
      fields["has_default"] = input->default_value.has_value();
      inputs.emplace_back(fields);
    }
    Json outputs = Json::array();
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const Output& output = graph_.outputs[i];
      Type type = graph_.results()[i]->type;
      if (type.dtype == DType::Undefined)
        type = {output.declared.type.dtype, {}, output.declared.type.containers};
      // Where inference has no shape, a person is still helped by the one in the file.
      show("Outputs", i, graph_.outputs.size(), output.name,
           to_string(!type.shape && output.declared.type.shape ? output.declared.type : type));
      outputs.emplace_back(describe_value(output.name, type));
    }
    text_ += "\n" + table.text();
    json_.update({{"inputs", inputs}, {"outputs", outputs}});
  }

  void weights() {
    constexpr std::array kEncodings = {"float32", "float32 as f16", "float32 as bf16",
                                       "float32 as int8", "float32 as int4"};
    std::map<std::string, std::pair<int64_t, int64_t>> by_type;
    int64_t parameters = 0;
    int64_t bytes = 0;
    const std::map<const void*, PackedCodes> packed = packed_codes_in(graph_);
    for_each_weight(module_, [&](const std::string&, const Weight& weight) {
      const auto& packing = weight.packing();
      const bool compact = packing && packing->encoding != Encoding::Float32;
      const int64_t size =
          compact ? panel_form(weight.shape(), *packing).byte_size() : weight.byte_size();
      PackedCodes content{.type = str("{}", weight.dtype()), .count = weight.size()};
      if (compact) content.type = kEncodings.at(static_cast<size_t>(packing->encoding));
      if (packed.contains(weight.identity())) content = packed.at(weight.identity());
      auto& [count, total] = by_type[content.type];
      parameters = checked_add(parameters, content.count);
      bytes = checked_add(bytes, size);
      count += content.count;
      total += size;
    });
    totals_.add({"Parameters", str("{} in {}", with_commas(parameters), in_bytes(bytes))});
    Json types = Json::object();
    for (const auto& [name, sums] : by_type) {
      if (by_type.size() > 1)
        totals_.add(
            {"", str("{}: {} in {}", name, with_commas(sums.first), in_bytes(sums.second))});
      types[name] = {{"parameters", sums.first}, {"bytes", sums.second}};
    }
    json_.update({{"parameters", parameters}, {"weight_bytes", bytes}, {"weight_types", types}});
  }

  void cost() {
    for (const auto& entry : inferred_.macs) macs_ = macs_ + entry.second;
    if (!missing_.empty()) macs_ = Dim::unknown();
    std::set<std::string> open;
    for (const Edge* input : graph_.inputs) {
      for (const Dim& size : input->type.shape.value_or(Dims{})) size.collect_names(open);
    }
    for (const std::string& name : open) ones_[name] = 1;
    const std::string advice = open.empty() ? "depends on the data"
                                            : str("depends on {}; set sizes with --dim",
                                                  join({open.begin(), open.end()}, ", "));
    // A size that is a mere factor of the cost, as the batch is, can be left out of the count.
    per_unit_ = open.size() == 1 && macs_ != 0 &&
                macs_ == macs_.substituted(ones_) * Dim::named(*open.begin());
    const Dim count = per_unit_ ? macs_.substituted(ones_) : macs_;
    if (!missing_.empty()) {
      totals_.add({"Cost", "unknown, because of the unsupported operators"});
    } else if (count.is_number()) {
      totals_.add({"Cost", str("{} MACs = {} FLOPs{}", with_commas(count.number()),
                               abbreviated(2 * static_cast<double>(count.number())),
                               per_unit_ ? ", times " + *open.begin() : "")});
    } else {
      totals_.add({"Cost", macs_.is_known() && to_string(macs_).size() < 90
                               ? str("{} MACs, and twice as many FLOPs", macs_)
                               : advice});
    }
    const auto peak = peak_activation_bytes(graph_);
    totals_.add({"Activations", peak ? in_bytes(*peak) + " at the peak" : advice});
    json_.update({{"macs", macs_.is_number() ? Json(macs_.number()) : Json()},
                  {"flops", macs_.is_number() ? describe_size(2 * macs_) : Json()},
                  {"peak_activation_bytes", peak ? Json(*peak) : Json()}});
  }

  void support() {
    std::string verdict = missing_.empty() ? "yes" : "no; unsupported: " + join(missing_, ", ");
    if (missing_.empty() && !problems_.empty())
      verdict = str("no; {}", std::string(problems_.front().what()));
    totals_.add({"Runs here", verdict});
    text_ += "\n" + totals_.text();
    json_.update({{"unsupported", missing_}, {"runnable", missing_.empty() && problems_.empty()}});
  }

  Dim macs_of(const Node& node) const {
    if (std::ranges::binary_search(missing_, node.op)) return Dim::unknown();
    return inferred_.macs.contains(&node) ? inferred_.macs.at(&node) : 0;
  }

  void operators() {
    struct Row {
      std::string op;
      int64_t count = 0;
      double macs = 0;
    };
    std::map<std::string, Row> by_name;
    int64_t nodes = 0;
    double total = 0;
    for_each_node(graph_, [&](const Node& node) {
      Row& row = by_name.try_emplace(node.op, Row{node.op}).first->second;
      const Dim macs = per_unit_ ? macs_of(node).substituted(ones_) : macs_of(node);
      row.macs += macs.is_number() ? static_cast<double>(macs.number()) : NAN;
      total += macs.is_number() ? static_cast<double>(macs.number()) : NAN;
      ++row.count;
      ++nodes;
    });
    std::vector<Row> rows;
    Json counts = Json::object();
    for (const auto& [op, row] : by_name) {
      rows.push_back(row);
      counts[op] = row.count;
    }
    const bool has_shares = total > 0;
    std::ranges::stable_sort(rows, std::greater{}, [&](const Row& row) {
      return std::pair(has_shares ? row.macs : 0, row.count);
    });
    Table table("lrr", {"Operator", "Nodes", has_shares ? "Share of MACs" : ""});
    for (const Row& row : rows)
      table.add({row.op, with_commas(row.count),
                 has_shares && row.macs > 0 ? str("{:.1f}%", 100 * row.macs / total) : ""});
    table.add({"Total", with_commas(nodes)});
    text_ += "\n" + table.text();
    json_.update({{"nodes", nodes}, {"operators", counts}});
  }

  void nodes() {
    Table table("nltrl", {"Node", "Operator", "Result", "MACs", "Attributes"});
    Json rows = Json::array();
    const auto names = [](const std::vector<Edge*>& edges) {
      Json list = Json::array();
      for (const Edge* edge : edges) list.emplace_back(edge != nullptr ? edge->name : "");
      return list;
    };
    for_each_node(graph_, [&](const Node& node) {
      Strings attributes;
      for (const Attribute& attribute : node.attributes)
        attributes.push_back(attribute.name + "=" + describe(attribute));
      const Dim macs = macs_of(node);
      const std::string count = macs.is_number() ? with_commas(macs.number()) : to_string(macs);
      table.add({label_of(node), node.op,
                 node.outputs().empty() ? "" : to_string(node.output().type),
                 macs == 0 ? "" : count, join(attributes, " ")});
      rows.push_back({{"name", node.name},
                      {"op", node.op},
                      {"inputs", names(node.inputs())},
                      {"outputs", names(node.outputs())},
                      {"macs", describe_size(macs)}});
    });
    text_ += "\n" + table.text();
    json_["node_list"] = rows;
  }

  void tensors() {
    Table table("ntl", {"Tensor", "Type", "Value"});
    Json rows = Json::array();
    for_each_node(graph_, [&](const Node& node) {
      for (const Edge* edge : node.outputs()) {
        if (edge->name.empty()) continue;
        const std::string constant =
            edge->constant && edge->constant->size() <= 4 && rank_of(*edge) < 2
                ? describe(*edge->constant)
                : "";
        table.add({edge->name, to_string(edge->type),
                   edge->elements ? to_string(*edge->elements) : constant});
        rows.emplace_back(describe_value(edge->name, edge->type));
      }
    });
    text_ += "\n" + table.text();
    json_["tensors"] = rows;
  }

  Module module_;
  Graph& graph_;
  Inferred inferred_;
  /// The unsupported operators, sorted.
  Strings missing_;
  std::vector<Error> problems_;
  Dim macs_ = 0;
  Sizes ones_;
  bool per_unit_ = false;
  Table summary_{"kl"};
  Table totals_{"kl"};
  std::string text_;
  Json json_;
};

}  // namespace

Report inspect_module(Module module, const std::string& source, const InspectOptions& options) {
  return Inspection(std::move(module)).report(source, options);
}

}  // namespace onnxkit
