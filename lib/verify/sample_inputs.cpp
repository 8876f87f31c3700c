#include "verify/sample_inputs.hpp"

#include <random>
#include <unordered_map>

#include "core/cast.hpp"
#include "core/text.hpp"
#include "passes/facts.hpp"

namespace onnxkit {
namespace {

std::unordered_map<std::string_view, const Value*> by_name(std::span<const NamedValue> given) {
  std::unordered_map<std::string_view, const Value*> values;
  for (const auto& [name, value] : given) values.emplace(name, &value);
  return values;
}

/// Indices that go straight into a table may pick any row. Others stay 0 or 1, which fits most
/// uses.
int64_t index_limit(const Edge& input, int steps = 3) {
  std::optional<int64_t> limit;
  for (const Node* reader : input.readers) {
    int64_t rows = 0;
    if (reader->op == "Gather" && reader->input(1) == &input && reader->input(0)->constant &&
        reader->integer("axis", 0) == 0 && rank_of(*reader->input(0)) > 0) {
      rows = reader->input(0)->constant->shape()[0];
    } else if (steps > 0 && (reader->op == "Reshape" || reader->op == "Cast")) {
      rows = index_limit(reader->output(), steps - 1);
    }
    if (rows > 0) limit = std::min(limit.value_or(rows), rows);
  }
  return limit.value_or(steps == 3 ? 2 : 0);
}

Tensor sample_tensor(const Edge& input, Shape shape, std::mt19937& random) {
  const DType dtype = input.type.dtype;
  Tensor values = uninitialized(DType::Float32, std::move(shape));
  // A lone number tends to be a count, a rate or a switch, and a mask should let things through.
  const bool ones = (values.size() == 1 && values.rank() < 2) ||
                    lower_case(input.name).find("mask") != std::string::npos;
  const int64_t limit = std::min<int64_t>(index_limit(input), 1 << 24);
  for (float& x : values.as<float>()) {
    const double uniform = static_cast<double>(random()) * 0x1p-32;
    x = static_cast<float>(
        is_float(dtype)
            ? 2 * uniform - 1
            : std::floor(uniform * static_cast<double>(dtype == DType::UInt8 ? 256 : limit)));
    if (ones) x = 1;
  }
  return cast(values, dtype);
}

}  // namespace

std::vector<Sizes> sample_sizes(const Graph& graph, std::span<const NamedValue> given,
                                const Sizes& fixed) {
  struct Choice {
    int64_t batch, length, side;
  };
  Sizes settled = fixed;
  const auto values = by_name(given);
  for (const Edge* input : graph.inputs) {
    const auto found = values.find(input->name);
    const auto* value = found != values.end() ? std::get_if<Tensor>(found->second) : nullptr;
    if (value == nullptr || rank_of(*input) != value->rank()) continue;
    for (int64_t axis = 0; axis < rank_of(*input); ++axis) {
      if (const auto name = (*input->type.shape)[axis].name())
        settled[*name] = value->shape()[axis];
    }
  }
  std::vector<Sizes> choices;
  for (const Choice choice :
       {Choice{1, 8, 64}, {2, 13, 96}, {1, 16, 224}, {1, 512, 256}, {1, 1, 1}, {1, 4096, 32}}) {
    Sizes sizes = settled;
    for (const Edge* input : graph.inputs) {
      for (int64_t axis = 0; axis < rank_of(*input); ++axis) {
        const auto name = (*input->type.shape)[axis].name();
        const bool is_batch = axis == 0 || (name && lower_case(*name).starts_with("batch"));
        const int64_t other =
            rank_of(*input) == 4 && graph.inputs.size() < 4 ? choice.side : choice.length;
        if (name) sizes.try_emplace(*name, is_batch ? choice.batch : other);
      }
    }
    if (std::ranges::count(choices, sizes) == 0) choices.push_back(sizes);
  }
  return choices;
}

std::vector<NamedValue> sample_inputs(const Graph& graph, std::span<const NamedValue> given,
                                      const Sizes& sizes) {
  std::vector<NamedValue> inputs(given.begin(), given.end());
  const auto values = by_name(given);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the values must repeat.
  for (const Edge* input : graph.inputs) {
    if (input->default_value || values.contains(input->name)) continue;
    Type type = input->type;
    for (size_t axis = 0; type.shape && axis < type.shape->size(); ++axis)
      (*type.shape)[axis] = (*type.shape)[axis].substituted(sizes);
    if (!type.static_shape())
      throw Error(str("no value can be made up for input {} ({})", quote(input->name), type),
                  "give one with --input");
    inputs.push_back({input->name, sample_tensor(*input, *type.static_shape(), random)});
  }
  return inputs;
}

std::string describe(const Sizes& sizes) {
  Strings parts;
  for (const auto& [name, size] : sizes) parts.push_back(str("{}={}", name, size));
  return join(parts, ", ");
}

}  // namespace onnxkit
