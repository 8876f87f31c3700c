#include "core/text.hpp"
#include "formats/onnx/reader.hpp"
#include "formats/onnx/writer.hpp"
#include "support/models.hpp"
#include "support/paths.hpp"

namespace onnxkit::test {
namespace {

TEST(OnnxFile, WithExternalDataCanReplaceItsOwnSource) {
  Module module = parse("g (float[40,40] w) => (y) { y = Neg(w) }");
  give_weights(module, 0);
  const Tensor weight = module.graph->nodes().front().input(0)->constant->load();
  const ScratchFolder folder;
  const Path path = folder / "model.onnx";
  write_onnx(module, path, 0);
  write_onnx(read_onnx(read_file(path), path), path, 0);
  EXPECT_EQ(std::ranges::distance(std::filesystem::directory_iterator(folder.path())), 2);
  EXPECT_EQ(read_file(folder / "model.onnx.data").size(), 40 * 40 * 4);
  EXPECT_TRUE(identical(
      read_onnx(read_file(path), path).graph->nodes().front().input(0)->constant->load(), weight));
}

TEST(TypeText, ReadsBackWhatItPrints) {
  for (const char* text :
       {"float32[batch,3]", "bool[]", "int4", "unknown", "optional<sequence<map<string,float32>>>"})
    EXPECT_EQ(to_string(parse_type(text)), text);
  EXPECT_THAT([] { parse_type("float[3]"); }, is_refused("is not a type"));
}

}  // namespace

}  // namespace onnxkit::test
