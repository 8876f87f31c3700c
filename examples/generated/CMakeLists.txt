cmake_minimum_required(VERSION 3.20)
project(classify LANGUAGES CXX)

# A real project would generate the source once, and keep it to edit.
find_program(ONNXKIT onnxkit REQUIRED)
execute_process(COMMAND_ERROR_IS_FATAL ANY
  COMMAND ${ONNXKIT} codegen ${PROJECT_SOURCE_DIR}/../digits/digits.onnx -o ${PROJECT_BINARY_DIR}/digits)
add_subdirectory(${PROJECT_BINARY_DIR}/digits digits-build)

add_executable(classify main.cpp)
target_link_libraries(classify PRIVATE digits)
