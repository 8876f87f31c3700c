// Which file goes to which input.
#include "onnxkit/files.hpp"

#include "core/cast.hpp"
#include "core/text.hpp"
#include "formats/archives.hpp"
#include "formats/npy.hpp"
#include "formats/onnx/values.hpp"
#include "onnxkit/graph_builder.hpp"
#include "support/models.hpp"
#include "support/paths.hpp"

namespace onnxkit::test {
namespace {

class InputFiles : public testing::Test {
 protected:
  InputFiles() {
    const auto number = [](float value) { return vector_of<float>({value}); };
    write_file(folder / "one.npy", write_npy(number(1)));
    write_file(folder / "b.npy", write_npy(number(2)));
    write_file(folder / "named.pb", write_onnx_value({"b", number(3)}, {}));
    write_file(folder / "list.pb", write_onnx_value({"items", Sequence{number(4)}}, {}));
    write_npz({{"b", number(5)}, {"spare", number(6)}, {"a", number(7)}}, folder / "all.npz");
    write_file(folder / "scalar.npy", write_npy(scalar_of(int64_t{8})));
    write_file(folder / "long.npy", write_npy(vector_of<float>({1, 2})));
  }

  static Model model() {
    GraphBuilder g(21);
    g.input("scale", "float32[1]", g.constant(vector_of<float>({0})));
    g.output("y", g.input("a", "float32[1]"));
    g.input("b", "float32[1]");
    g.input("a=b", "float32[1]");
    g.input("items", "sequence<float32>");
    return g.build();
  }

  /// "a:1 b:2". In an argument, @ stands for the folder.
  std::string bound(Strings arguments) const {
    for (std::string& argument : arguments)
      argument.replace(argument.find('@'), 1, (folder / "").string());
    Strings parts;
    for (const auto& [name, value] : read_inputs(model(), arguments)) {
      const Value& item = value.is_tensor() ? value : value.sequence().at(0);
      parts.push_back(str("{}:{}", name, item.tensor().as<float>()[0]));
    }
    return join(parts, " ");
  }

  ScratchFolder folder;
};

TEST_F(InputFiles, GoByNameBeforePosition) {
  const std::vector<std::pair<Strings, const char*>> cases = {
      {{"@one.npy", "@one.npy"}, "a:1 b:1"},
      {{"@one.npy", "a=@b.npy"}, "a:2 b:1"},
      {{"@one.npy", "@b.npy", "@one.npy"}, "b:2 a:1 a=b:1"},
      {{"scale=@one.npy"}, "scale:1"},
      {{"a=b=@one.npy"}, "a=b:1"},
      {{"@named.pb", "@list.pb"}, "b:3 items:4"},
      {{"@all.npz"}, "b:5 a:7"},
      {{"a=@all.npz"}, "a:7"},
      {{"@scalar.npy"}, "a:8"}};
  for (const auto& [arguments, expected] : cases) EXPECT_EQ(bound(arguments), expected);
}

TEST_F(InputFiles, AreRefusedWithTheReason) {
  const std::vector<std::pair<Strings, const char*>> cases = {
      {{"@all.npz", "@b.npy"}, "input 'b' is given twice"},
      {{"c=@one.npy"}, "'c'"},
      {{"scale=@all.npz"}, "none is named 'scale'"},
      {{"@long.npy"}, "needs shape [1]"},
      {{"@all.npz", "@list.pb", "@one.npy", "@one.npy"}, "no input is left"}};
  for (const auto& c : cases) EXPECT_THAT([&] { bound(c.first); }, is_refused(c.second));
}

TEST_F(InputFiles, OutputsGetNamesThatNoFileSystemConfuses) {
  const Tensor value = scalar_of(1.0F);
  write_outputs(model(), {{"../y", value}, {"Y", value}, {"a/b:0", value}, {"", value}},
                folder / "out/");
  Strings names;
  for (const auto& entry : std::filesystem::directory_iterator(folder / "out"))
    names.push_back(entry.path().filename());
  EXPECT_THAT(names, testing::UnorderedElementsAre("y.npy", "Y_2.npy", "a_b_0.npy", "output.npy"));
}

}  // namespace
}  // namespace onnxkit::test
