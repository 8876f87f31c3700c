// Writes <onnxkit/builder.hpp>, with a method for each of ONNX's operators: generate_builder FILE
#include <array>

#include "core/files.hpp"
#include "core/text.hpp"
#include "formats/onnx/signatures.hpp"
#include "graph/module.hpp"

namespace onnxkit {
namespace {

using Setting = Signature::Setting;

std::string field_of(const std::string& name, Setting::Kind kind) {
  constexpr std::array kTypes = {
      "std::optional<std::int64_t>", "std::optional<float>", "std::optional<std::string>",
      "std::vector<std::int64_t>",   "std::vector<float>",   "std::vector<std::string>",
      "std::optional<Tensor>",       "std::optional<DType>", "Body"};
  return str("  {} {}{{}};\n", std::string(kTypes.at(kind)), name);
}

std::string argument_of(const std::string& name, Setting setting) {
  const bool is_list = setting.kind >= Setting::Integers && setting.kind <= Setting::Texts;
  std::string condition = str("with.{}{}", name, setting.kind == Setting::Graph ? ".build" : "");
  if (is_list) condition = setting.required ? "true" : str("!with.{}.empty()", name);
  return str("\n        {{\"{0}\", {1} ? Setting({2}with.{0}) : std::nullopt}},", name, condition,
             is_list || setting.kind == Setting::Graph ? "" : "*");
}

/// `count` is the number of inputs that this overload takes.
std::string method_of(const Signature& op, size_t count) {
  const std::string name(unqualified_name(op.op));
  Strings parameters;
  Strings singles;
  std::string rest;
  for (size_t i = 0; i < count; ++i) {
    const std::string input = "in_" + lower_case(op.inputs[i].name);
    const bool is_list = op.variadic && i + 1 == count;
    parameters.push_back((is_list ? "const Vars& " : "Var ") + input);
    is_list ? void(rest = str("    all.insert(all.end(), {0}.begin(), {0}.end());\n", input))
            : singles.push_back(input);
  }
  std::string arguments;
  for (const auto& [key, setting] : op.settings) arguments += argument_of(key, setting);
  if (!op.settings.empty()) parameters.push_back(str("const attributes::{}& with = {{}}", name));
  const bool counts = op.most_outputs > op.least_outputs;
  return str(
      "{0}  Results<{1}> {2}({3}) {{\n    Vars all{{{4}}};\n{5}    return "
      "results<{1}>(node(\"{6}\", all, {{{7}}}, {1}));\n  }}\n",
      counts ? str("  template <std::size_t Outputs = {}>\n", op.least_outputs) : "",
      counts ? "Outputs" : std::to_string(op.least_outputs), name, join(parameters, ", "),
      join(singles, ", "), rest, op.op, arguments);
}

std::string header() {
  std::string structs;
  std::string methods;
  for (const auto& [name, op] : signatures()) {
    if (!op.settings.empty()) {
      structs += str("struct {} {{\n", unqualified_name(name));
      for (const auto& [key, setting] : op.settings) structs += field_of(key, setting.kind);
      structs += "};\n";
    }
    const size_t least = op.variadic
                             ? op.inputs.size()
                             : std::ranges::count(op.inputs, true, &Signature::Input::required);
    for (size_t count = least; count <= op.inputs.size(); ++count) methods += method_of(op, count);
  }
  return str(
      R"(// Generated from ONNX's operator schemas. Each method serves every version of its operator, and
// GraphBuilder::build checks it against the chosen one. Attributes are in alphabetical order, but
// for those that an operator has gained lately, which come last.
#pragma once

#include "onnxkit/graph_builder.hpp"

namespace onnxkit {{
namespace attributes {{

{}
}}  // namespace attributes

class Builder : public GraphBuilder {{
 public:
  using GraphBuilder::GraphBuilder;

{}}};

}}  // namespace onnxkit
)",
      structs, methods);
}

}  // namespace
}  // namespace onnxkit

int main(int argc, char** argv) try {
  if (argc != 2) return 2;
  onnxkit::write_file(argv[1], onnxkit::header());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
