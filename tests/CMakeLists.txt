find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

execute_process(
  COMMAND ${Python3_EXECUTABLE} -c "import onnx; print(onnx.__path__[0], end='/backend/test/data')"
  OUTPUT_VARIABLE onnx_test_data COMMAND_ERROR_IS_FATAL ANY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/tests/(bench|fuzz|cases)/")
# ./dev bench builds this for the machine at hand; here it is only compiled and linted.
add_library(onnxkit_peak OBJECT bench/peak.cpp)
add_executable(onnxkit_tests ${sources})
target_include_directories(onnxkit_tests PRIVATE .)
target_link_libraries(onnxkit_tests PRIVATE onnxkit_objects GTest::gmock rapidcheck)
# Tests take far longer to optimise than to run.
target_compile_options(onnxkit_tests PRIVATE -O0)
set_source_files_properties(support/paths.cpp PROPERTIES COMPILE_DEFINITIONS
  "SOURCE_FOLDER=\"${PROJECT_SOURCE_DIR}\";ONNX_TEST_DATA=\"${onnx_test_data}\"")

# A process per test would spend its time starting up, so the tests run in a few shards.
set(shards 4)
foreach(shard RANGE 1 ${shards})
  math(EXPR index "${shard} - 1")
  add_test(NAME library_${shard} COMMAND onnxkit_tests --gtest_brief=1)
  set_tests_properties(library_${shard} PROPERTIES
    ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${index}")
endforeach()

file(GLOB scripts CONFIGURE_DEPENDS cli/test_*.py)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} -m pytest -q -p no:cacheprovider ${script})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT ONNXKIT=$<TARGET_FILE:onnxkit_cli>)
endforeach()
