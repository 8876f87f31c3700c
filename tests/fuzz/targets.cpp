#include "fuzz/targets.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/memory.hpp"
#include "drawing/drawing.hpp"
#include "formats/archives.hpp"
#include "formats/model_file.hpp"
#include "formats/npy.hpp"
#include "formats/okm.hpp"
#include "formats/onnx/reader.hpp"
#include "formats/onnx/writer.hpp"
#include "graph/weights.hpp"
#include "media/pictures/picture.hpp"
#include "media/pictures/picture_input.hpp"
#include "media/sound/sound.hpp"
#include "media/tables/table_reader.hpp"
#include "media/tokenizer/characters.hpp"
#include "media/tokenizer/tokenizer.hpp"
#include "passes/input_sizes.hpp"
#include "reports/reports.hpp"
#include "verify/sample_inputs.hpp"

namespace onnxkit::test {
namespace {

/// A copy of exactly this size, so that a read past its end is seen.
Bytes copy_of(std::string_view bytes) {
  const std::shared_ptr<void> memory = allocate(std::ssize(bytes));
  std::ranges::copy(bytes, static_cast<char*>(memory.get()));
  return {{static_cast<const char*>(memory.get()), bytes.size()}, memory};
}

Module module_of(std::string_view bytes) {
  Module module = read_model(copy_of(bytes), "/nonexistent/model.onnx");
  name_input_sizes(*module.graph);
  return module;
}

void read_and_describe(std::string_view bytes) {
  const Module module = module_of(bytes);
  inspect_module(module.clone(), "", {true, true, true});
  draw_module(module.clone(), {});
  write_onnx_message(module);
}

/// With the header's checksum put right, mutations get past it.
void read_native(std::string_view bytes) {
  std::string file(bytes);
  const auto table = Bytes::of(file).read<std::uint64_t>(24);
  if (file.size() >= 64 && table >= 64 && table <= file.size()) {
    file.replace(56, 8,
                 bytes_of(XXH3_64bits_withSeed(file.data() + table, file.size() - table,
                                               XXH3_64bits(file.data(), 56))));
  }
  for_each_weight(read_okm(copy_of(file)),
                  [](const std::string&, const Weight& weight) { weight.load(); });
}

void load_and_run(std::string_view bytes) {
  Executor executor(module_of(bytes), {.lowering = {.repeated = true}, .time_limit = 0.2});
  executor.run(sample_inputs(executor.graph(), {}, sample_sizes(executor.graph(), {}).front()));
}

void set_shape(std::string_view text) {
  const Module module =
      read_onnx_text(R"(<ir_version: 10, opset_import: ["": 21]> g (float[n,3,?] x, z) => (x) {})");
  name_input_sizes(*module.graph);
  text.starts_with('=') ? void(parse_type(text.substr(1)))
                        : set_input_shape(*module.graph, parse_input_shape(*module.graph, text));
}

/// A tokenizer.json, and after a zero byte perhaps a text, whose bytes also serve as ids.
void tokenize(std::string_view bytes) {
  const std::size_t zero = bytes.find('\0');
  const std::string_view text =
      zero == std::string_view::npos ? " The fox's  42 é\n世界<s>" : bytes.substr(zero + 1);
  const Tokenizer tokenizer = Tokenizer::parse(copy_of(bytes.substr(0, zero)).view);
  const auto stream = [&](const auto& ids) {
    const auto check = [](std::string_view piece) {
      if (tokenizing::valid_length(piece) < piece.size()) throw std::logic_error("broken UTF-8");
    };
    TextStream pieces(tokenizer);
    for (const int64_t id : ids) check(pieces.push(id));
    check(pieces.finish());
  };
  stream(std::vector<std::uint8_t>(text.begin(), text.end()));
  stream(tokenizer.encode(copy_of(text).view));
}

/// As the one input of a model, of each kind, and as two inputs.
void read_table(std::string_view bytes) {
  const Bytes file = copy_of(bytes);
  const auto read_all = [&](const TableLayout& layout) {
    TableReader reader(file, layout, /*takes_gaps=*/true);
    std::vector<NamedValue> values;
    while (!reader.is_done()) reader.read(reader.rows_per_run().value_or(3), values);
  };
  constexpr std::array kTypes = {"float32[n,m]", "int8[n,2]", "string[n]", "float16[1,t,2]",
                                 "float64[1,t]"};
  const std::vector<TableInput> inputs = {
      {"town", parse_type("string[n,1]")},
      {"x", parse_type(kTypes.at(bytes.size() % kTypes.size()))}};
  const auto named = layout_by_names(file.view, inputs, /*is_alone=*/false);
  read_all(named ? *named : layout_for(file.view, inputs[1]));
  typed_values(file.view, inputs[1].type);
}

void read_media(std::string_view bytes) {
  const Bytes file = copy_of(bytes);
  Strings done;
  if (is_picture(file.view))
    picture_input(read_picture(file.view), parse_type("float32[1,3,8,8]"), {}, done);
  if (is_sound(file.view)) sound_input(read_sound(file.view), parse_type("float32[1,t]"), {}, done);
}

}  // namespace

const std::map<std::string, std::function<void(std::string_view)>>& fuzz_targets() {
  static const std::map<std::string, std::function<void(std::string_view)>> targets = {
      {"onnx", read_and_describe},
      {"okm", read_native},
      {"run", load_and_run},
      {"shape", set_shape},
      {"tokenizer", tokenize},
      {"table", read_table},
      {"media", read_media},
      {"npy", [](std::string_view bytes) { write_npy(read_npy(copy_of(bytes))); }},
      {"npz", [](std::string_view bytes) { read_npz(copy_of(bytes)); }},
      {"safetensors", [](std::string_view bytes) { read_safetensors(copy_of(bytes)); }}};
  return targets;
}

void try_input(const std::string& target, std::string_view bytes) {
  try {
    fuzz_targets().at(target)(bytes);
  } catch (const Error&) {
    return;
  }
}

}  // namespace onnxkit::test
