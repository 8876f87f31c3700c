find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND ${Python3_EXECUTABLE} -c "import onnx; print(onnx.__path__[0], end='/backend/test/data')"
  OUTPUT_VARIABLE onnx_test_data COMMAND_ERROR_IS_FATAL ANY)

include_directories(.)
# Tests take far longer to optimise than to run.
add_compile_options(-O0)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
add_executable(onnxkit_tests main.cpp fuzz/targets.cpp ${sources})
target_link_libraries(onnxkit_tests PRIVATE onnxkit_objects GTest::gmock rapidcheck)
set_source_files_properties(support/paths.cpp PROPERTIES COMPILE_DEFINITIONS
  "SOURCE_FOLDER=\"${PROJECT_SOURCE_DIR}\";ONNX_TEST_DATA=\"${onnx_test_data}\"")

if(CMAKE_CXX_FLAGS MATCHES -fsanitize)
  set_source_files_properties(support/allocations.cpp PROPERTIES COMPILE_DEFINITIONS ONNXKIT_SANITIZED)
endif()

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
file(GLOB scripts CONFIGURE_DEPENDS specification/test_*.py viewer/test_*.py python/test_*.py)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  add_test(NAME ${name} COMMAND sh -c "$ONNXKIT_JUDGES/bin/python -m pytest -q -p no:cacheprovider '${script}'")
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "ONNXKIT=$<TARGET_FILE:onnxkit_cli>;PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/cli:${CMAKE_CURRENT_SOURCE_DIR}/bench")
endforeach()
# These cap the address space, or link the library into programs that have no sanitizer.
set_tests_properties(test_limits test_embedding test_project test_wheel PROPERTIES LABELS unsanitized)

if(ONNXKIT_FUZZERS)
  add_executable(onnxkit_fuzz fuzz/entry.cpp fuzz/targets.cpp)
  target_link_libraries(onnxkit_fuzz PRIVATE onnxkit_objects)
  target_link_options(onnxkit_fuzz PRIVATE -fsanitize=fuzzer)
elseif(CMAKE_BUILD_TYPE STREQUAL Release)
  # Programs that other commands build; compiling them here gets them linted.
  add_library(onnxkit_extras OBJECT bench/peak.cpp bench/new_shapes.cpp fuzz/entry.cpp ../examples/embed/main.cpp)
  target_link_libraries(onnxkit_extras PRIVATE onnxkit_objects)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS environment.yml)
  file(GLOB python_module CONFIGURE_DEPENDS ../apps/python/*.cpp)
  set(python python${Python3_VERSION_MAJOR}.${Python3_VERSION_MINOR})
  add_library(onnxkit_python_module OBJECT EXCLUDE_FROM_ALL ${python_module})
  target_link_libraries(onnxkit_python_module PRIVATE onnxkit)
  target_include_directories(onnxkit_python_module SYSTEM PRIVATE $ENV{ONNXKIT_JUDGES}/include/${python}
    $ENV{ONNXKIT_JUDGES}/lib/${python}/site-packages/nanobind/include)
  # For models/test_tokenizers.py, which builds it.
  add_executable(onnxkit_tokenize EXCLUDE_FROM_ALL media/tokenize.cpp)
  target_link_libraries(onnxkit_tokenize PRIVATE onnxkit_objects)

  # A whole sanitized build is too slow for every commit. These take the few files that share memory
  # between threads, and the parsers that step through bytes by hand.
  set(lib ${PROJECT_SOURCE_DIR}/lib)
  file(GLOB core ${lib}/core/*.cpp)
  list(FILTER core EXCLUDE REGEX "version")
  add_executable(quick_tsan kernels/thread_pool_test.cpp core/relay_test.cpp core/in_order_test.cpp
    ${lib}/kernels/thread_pool.cpp ${lib}/core/cpu_quota.cpp ${lib}/core/error.cpp ${lib}/core/progress.cpp)
  add_executable(quick_asan formats/mutation_test.cpp ${lib}/formats/npy.cpp ${lib}/formats/onnx/wire.cpp ${core})
  foreach(pair "quick_tsan;thread" "quick_asan;address,undefined")
    list(POP_FRONT pair target sanitizers)
    target_include_directories(${target} PRIVATE ${lib} ${lib}/include)
    target_link_libraries(${target} PRIVATE GTest::gmock_main fmt::fmt hwy::hwy utf8proc::utf8proc
      ${CMAKE_DL_LIBS})
    target_compile_options(${target} PRIVATE -fsanitize=${sanitizers} -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=${sanitizers})
    set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
    add_test(NAME ${target} COMMAND ${target} --gtest_brief=1)
  endforeach()

  # The kernels and the executor work on bare pointers. Only they are compiled again, with
  # AddressSanitizer; the rest of the library and the tests themselves are the ordinary objects.
  set(checked "(kernels/|lowering/|runtime/|core/strided)")
  file(GLOB_RECURSE checked_sources CONFIGURE_DEPENDS RELATIVE ${lib} ${lib}/*.cpp)
  list(FILTER checked_sources INCLUDE REGEX "^${checked}")
  list(TRANSFORM checked_sources PREPEND ${lib}/)
  set(their_tests "(kernels/|lowering/|runtime/|support/|main)")
  add_executable(executor_asan ${checked_sources}
    "$<FILTER:$<TARGET_OBJECTS:onnxkit_objects>,EXCLUDE,onnxkit_objects[.]dir/([.]/)?${checked}>"
    "$<FILTER:$<TARGET_OBJECTS:onnxkit_tests>,INCLUDE,onnxkit_tests[.]dir/([.]/)?${their_tests}>")
  add_dependencies(executor_asan onnxkit_tests)
  # At one remove, an object library passes on its dependencies but not its objects.
  add_library(onnxkit_dependencies INTERFACE)
  target_link_libraries(onnxkit_dependencies INTERFACE onnxkit_objects)
  target_link_libraries(executor_asan PRIVATE onnxkit_dependencies GTest::gmock rapidcheck)
  target_compile_definitions(executor_asan PRIVATE
    $<TARGET_PROPERTY:onnxkit_objects,COMPILE_DEFINITIONS>)
  target_include_directories(executor_asan PRIVATE
    $<TARGET_PROPERTY:onnxkit_objects,INCLUDE_DIRECTORIES>)
  target_compile_options(executor_asan PRIVATE -fsanitize=address -g1)
  target_link_options(executor_asan PRIVATE -fsanitize=address)
  # Unoptimised vector code is too slow to run. The rest takes longer to optimise than to run.
  # Watching scopes would keep each vector in memory, and slow the compiler down.
  list(FILTER checked_sources INCLUDE REGEX "/kernels/[^/]*$")
  set_source_files_properties(${checked_sources} PROPERTIES
    COMPILE_OPTIONS "-O1;-fno-sanitize-address-use-after-scope")
  set_target_properties(executor_asan PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME executor_asan COMMAND executor_asan --gtest_brief=1)
endif()
