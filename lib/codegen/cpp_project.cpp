#include "codegen/cpp_project.hpp"

#include <locale>

#include "codegen/cpp_graph.hpp"
#include "codegen/cpp_text.hpp"
#include "core/text.hpp"
#include "passes/checked_forms.hpp"

namespace onnxkit {
namespace {

// In these, @word@ is filled in.

constexpr std::string_view kHeader = R"(#pragma once

#include <onnxkit/session.hpp>

/// Several threads may run one instance at once.
class @Class@ {
 public:
  struct Inputs {
@inputs@  };

  struct Outputs {
@outputs@  };

  /// The weight file in the folder that this was built from.
  static std::filesystem::path default_weights();

  /// The graph alone, to inspect, convert or run with onnxkit's other calls.
  static onnxkit::Model build(const std::filesystem::path& weights = default_weights());

  explicit @Class@(const std::filesystem::path& weights = default_weights(),
      const onnxkit::SessionOptions& options = {});

  Outputs run(const Inputs& inputs) const;

 private:
  onnxkit::Session session_;
};
)";

constexpr std::string_view kSource =
    R"(// The model's graph, one statement per node. Edit a line to change the model.
#include "@name@.hpp"

#include <onnxkit/builder.hpp>

#include <cmath>

using onnxkit::Builder, onnxkit::DType, onnxkit::Results, onnxkit::TensorOf;
using onnxkit::Var, onnxkit::Vars;

@functions@onnxkit::Model @Class@::build(const std::filesystem::path& weights) {
  Builder g(@opsets@);
  g.load_weights(weights);
@statements@  return g.build();
}

std::filesystem::path @Class@::default_weights() { return WEIGHT_FILE; }

@Class@::@Class@(const std::filesystem::path& weights, const onnxkit::SessionOptions& options)
    : session_(build(weights), options) {}

@Class@::Outputs @Class@::run([[maybe_unused]] const Inputs& inputs) const {
  std::vector<onnxkit::NamedValue> given;
@given@  const std::vector<onnxkit::NamedValue> results = session_.run(given);
  return {
@results@  };
}
)";

constexpr std::string_view kProgram =
    R"(// run OUT_FOLDER [NAME=]INPUT_FILE...   writes OUT_FOLDER/output_K.pb
#include <onnxkit/files.hpp>

#include <cstdio>

#include "@name@.hpp"

int main(int argc, char** argv) try {
  if (argc < 2) {
    std::fputs("usage: run OUT_FOLDER [NAME=]INPUT_FILE...\n", stderr);
    return 2;
  }
  const onnxkit::Model model = @Class@::build();
  const onnxkit::Session session(model, {.single_run = true});
  const auto outputs = session.run(onnxkit::read_inputs(model, {argv + 2, argv + argc}));
  onnxkit::write_outputs(model, outputs, std::string(argv[1]) + "/", onnxkit::TensorFormat::Pb);
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
)";

constexpr std::string_view kBuildFile = R"(cmake_minimum_required(VERSION 3.20)
project(@name@ LANGUAGES CXX)

find_package(onnxkit REQUIRED)

add_library(@name@ @name@.cpp)
target_include_directories(@name@ PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(@name@ PUBLIC onnxkit::onnxkit)
target_compile_definitions(@name@ PRIVATE
  WEIGHT_FILE="${CMAKE_CURRENT_SOURCE_DIR}/@name@.weights")
# The graph is built once, so optimising that code would only cost compile time.
target_compile_options(@name@ PRIVATE -O0)

# Inside another project, only the library is built.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  add_executable(run run.cpp)
  target_link_libraries(run PRIVATE @name@)
endif()
)";

using Words = std::map<std::string, std::string, std::less<>>;

std::string filled(std::string_view pattern, Words& words) {
  std::string text;
  for (size_t open = pattern.find('@'); open != std::string_view::npos; open = pattern.find('@')) {
    const size_t close = pattern.find('@', open + 1);
    text.append(pattern.substr(0, open))
        .append(words[std::string(pattern.substr(open + 1, close - open - 1))]);
    pattern.remove_prefix(close + 1);
  }
  return text.append(pattern);
}

std::string camel_case(const std::string& name) {
  std::string result;
  for (size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '_') continue;
    const bool starts_word = i == 0 || name[i - 1] == '_';
    result += starts_word ? std::toupper(name[i], std::locale::classic()) : name[i];
  }
  return result;
}

std::string field_type(const Type& type) {
  if (!type.is_tensor() || type.dtype == DType::Undefined) return "onnxkit::Value";
  const auto element = element_type(type.dtype);
  return element ? str("onnxkit::TensorOf<{}>", *element) : "onnxkit::Tensor";
}

void add_ports(const Graph& graph, Words& words) {
  Identifiers inputs;
  for (const Edge* input : graph.inputs) {
    const std::string field = inputs.fresh(input->name);
    std::string type = field_type(input->type);
    const std::string name = string_literal(input->name);
    if (input->default_value) {
      type = str("std::optional<{}>", type);
      words["given"] +=
          str("  if (inputs.{1}) given.push_back({{{0}, *inputs.{1}}});\n", name, field);
    } else {
      words["given"] += str("  given.push_back({{{}, inputs.{}}});\n", name, field);
    }
    words["inputs"] += str("    {} {}{{}};  // {}\n", type, field, input->type);
  }
  Identifiers outputs;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const Type& type = graph.results()[i]->type;
    words["outputs"] +=
        str("    {} {};  // {}\n", field_type(type), outputs.fresh(graph.outputs[i].name), type);
    words["results"] += str("      {}(results[{}].value{}),\n", field_type(type), i,
                            field_type(type) == "onnxkit::Value" ? "" : ".tensor()");
  }
}

std::string opset_arguments(const Opsets& opsets) {
  Strings others;
  for (const auto& [domain, version] : opsets) {
    if (!domain.empty() && newest_opset(domain))
      others.push_back(braced({string_literal(domain), std::to_string(version)}));
  }
  return std::to_string(opsets.contains("") ? opsets.at("") : *newest_opset("")) +
         (others.empty() ? "" : ", " + braced(others));
}

}  // namespace

Project project_for(const Module& module, const std::string& name) {
  std::string stem = Identifiers().fresh(name);
  // These are CMake's own targets, the program, and names that the source uses.
  static const std::set<std::string> taken = {"all",  "clean",  "help",    "install", "package",
                                              "test", "run",    "builder", "results", "var",
                                              "vars", "inputs", "outputs", "d_type",  "tensor_of"};
  if (taken.contains(stem)) stem += "_model";
  GraphSource source = graph_source(*module.graph);
  Words words = {{"name", stem},
                 {"Class", camel_case(stem)},
                 {"opsets", opset_arguments(module.opsets)},
                 {"statements", source.statements}};
  if (!source.functions.empty())
    words["functions"] = str(
        "namespace {{\nnamespace modules {{\n\n{}}}  // namespace modules\n}}  // namespace\n\n",
        source.functions);
  add_ports(*module.graph, words);
  source.weights.opsets = module.opsets;
  record_forms(*module.graph, source.weights);
  return {.files = {{stem + ".hpp", filled(kHeader, words)},
                    {stem + ".cpp", filled(kSource, words)},
                    {"run.cpp", filled(kProgram, words)},
                    {"CMakeLists.txt", filled(kBuildFile, words)}},
          .weight_file = stem + ".weights",
          .weights = std::move(source.weights)};
}

}  // namespace onnxkit
