// Writes the definitions of ONNX's messages as a header, for formats/onnx/message.cpp.
#include <fmt/os.h>
#include <fmt/ranges.h>
#include <google/protobuf/descriptor.pb.h>
#include <onnx/onnx-data.pb.h>

#include <cstdio>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: describe_messages HEADER");
  google::protobuf::FileDescriptorSet files;
  onnx::ModelProto::descriptor()->file()->CopyTo(files.add_file());
  onnx::SequenceProto::descriptor()->file()->CopyTo(files.add_file());
  const std::string text = files.SerializeAsString();
  const std::vector<unsigned char> bytes(text.begin(), text.end());
  fmt::output_file(argv[1]).print(
      "#include <array>\n\ninline constexpr std::array<unsigned char, {}> kOnnxFiles = {{{}}};\n",
      bytes.size(), fmt::join(bytes, ","));
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
