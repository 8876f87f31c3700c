add_library(onnxkit_annex MODULE annex.cpp)
target_include_directories(onnxkit_annex PRIVATE .. ../include)
target_link_libraries(onnxkit_annex PRIVATE ONNX::onnx protobuf::libprotobuf re2::re2)
# Under ThreadSanitizer, protobuf's headers lay messages out otherwise than its library does.
target_compile_options(onnxkit_annex PRIVATE -fno-sanitize=thread)
target_link_options(onnxkit_annex PRIVATE
  LINKER:--as-needed
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/../exports.map)

add_executable(describe_messages describe_messages.cpp)
target_link_libraries(describe_messages PRIVATE ONNX::onnx protobuf::libprotobuf fmt::fmt)
target_compile_options(describe_messages PRIVATE -fno-sanitize=all)
set_target_properties(describe_messages PROPERTIES RUNTIME_OUTPUT_DIRECTORY .)
