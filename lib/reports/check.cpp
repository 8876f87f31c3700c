#include "core/text.hpp"
#include "graph/weights.hpp"
#include "passes/declare_shapes.hpp"
#include "passes/facts.hpp"
#include "passes/fixed_sizes.hpp"
#include "passes/functions.hpp"
#include "passes/infer.hpp"
#include "passes/schema_checks.hpp"
#include "passes/simplify.hpp"
#include "passes/validate.hpp"
#include "reports/json.hpp"
#include "reports/reports.hpp"
#include "verify/statistics.hpp"

namespace onnxkit {
namespace {

class Checker {
 public:
  std::vector<Problem> problems;

  void check(Module& module) {
    for_each_node(*module.graph, [&](const Node& node) {
      if (module.function_of(node) != nullptr) return;
      attempt([&] {
        with_context([&] { return describe(node); }, [&] { check_against_schema(node); });
      });
    });
    check_weights(module);
    attempt([&] { check_parameters(module); });
    attempt([&] { inline_functions(module); });
    attempt([&] {
      for (const Error& error : infer(module).problems) add(Verdict::Invalid, error);
    });
    check_outputs(*module.graph);
    attempt([&] {
      for (const FixedSize& size : sizes_fixed_inside(module))
        add(Verdict::Doubtful,
            Error(to_string(size),
                  "for a batch size, simplify --input-shape with a name there opens it"));
    });
    for (const std::string& stale : stale_shapes(*module.graph))
      problems.push_back({.is_error = false,
                          .message = "a type or shape in the file is stale: " + stale,
                          .hint = "simplify replaces it"});
    if (const auto doubt = doubt_about_opset(module))
      add(Verdict::Doubtful, Error(*doubt, "update onnxkit"));
    try {
      require_supported(module);
    } catch (const Error& error) {
      add(Verdict::Doubtful, error);
    }
  }

 private:
  enum class Verdict : std::uint8_t { Doubtful, Invalid };

  void add(Verdict verdict, const Error& error) {
    if (seen_.insert(error.what()).second)
      problems.push_back(
          {.is_error = verdict == Verdict::Invalid, .message = error.what(), .hint = error.hint()});
  }

  void attempt(FunctionRef<void()> work) {
    try {
      work();
    } catch (const Error& error) {
      add(Verdict::Invalid, error);
    }
  }

  /// onnxkit may run such a node all the same, but other runtimes do not.
  void check_parameters(Module& module) {
    infer(module);
    for_each_node(*module.graph, [&](const Node& node) {
      const Schema* schema =
          module.function_of(node) == nullptr ? schema_of(node.op, node.opset) : nullptr;
      const auto why =
          schema != nullptr && !is_doubtful(node) ? misfit(node, *schema) : std::nullopt;
      if (why)
        add(Verdict::Doubtful, Error(str("{}: {} in opset {}", describe(node), *why, node.opset),
                                     "simplify repairs it, if another opset allows it"));
    });
  }

  void check_weights(const Module& module) {
    for_each_weight(module, [&](const std::string& name, const Weight& weight) {
      attempt([&] {
        const Tensor values = weight.load();
        if (!is_float(weight.dtype())) return;
        const Statistics s(values);
        // A mask holds minus infinity on purpose, beside at most one other value.
        const bool is_mask = !(s.min < s.max);
        if (s.nans > 0)
          problems.push_back(
              {.is_error = weight.size() > 1,
               .message = str("weight {} has {}", quote(name), plural(s.nans, "NaN value"))});
        if (s.infinities > 0 && !is_mask)
          problems.push_back({.is_error = true,
                              .message = str("weight {} has {}", quote(name),
                                             plural(s.infinities, "infinite value"))});
      });
    });
  }

  void check_outputs(const Graph& graph) {
    if (graph.outputs.empty())
      problems.push_back({.is_error = false, .message = "the model has no outputs"});
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      const DType declared = graph.outputs[i].declared.type.dtype;
      const DType actual = graph.results()[i]->type.dtype;
      if (declared != DType::Undefined && actual != DType::Undefined && declared != actual) {
        problems.push_back({.is_error = true,
                            .message = str("output {} is declared as {}, but is {}",
                                           quote(graph.outputs[i].name), declared, actual)});
      }
    }
  }

  std::set<std::string> seen_;
};

}  // namespace

std::vector<Problem> problems_of(Module module) {
  Checker checker;
  checker.check(module);
  return checker.problems;
}

Report report_problems(const std::vector<Problem>& problems) {
  std::string text;
  Json rows = Json::array();
  for (const auto& [is_error, message, hint] : problems) {
    const char* severity = is_error ? "error" : "warning";
    text += str("{}: {}\n{}", severity, message, hint.empty() ? "" : "  hint: " + hint + "\n");
    rows.push_back({{"severity", severity}, {"message", message}, {"hint", hint}});
  }
  const int64_t errors = std::ranges::count(problems, true, &Problem::is_error);
  const int64_t warnings = std::ssize(problems) - errors;
  text += problems.empty() ? "No problems found.\n"
                           : str("{}, {}.\n", plural(errors, "error"), plural(warnings, "warning"));
  Report report = make_report(text, {{"valid", errors == 0}, {"problems", rows}}, errors == 0);
  report.warnings = static_cast<int>(warnings);
  return report;
}

}  // namespace onnxkit
