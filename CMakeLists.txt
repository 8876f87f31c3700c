cmake_minimum_required(VERSION 3.25)
project(onnxkit VERSION 0.1.0 DESCRIPTION "A toolkit for ONNX models" LANGUAGES CXX)

option(ONNXKIT_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# The annex is opened by name. CMake's own path for a build would end in an empty entry, which
# stands for the working directory. An installation gets its paths in share/CMakeLists.txt.
set(CMAKE_INSTALL_RPATH ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
# Only kernels and operators repay the compile time of -O3, and they ask for it themselves.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
add_compile_options(-Wall -Wextra -Wpedantic -Wno-missing-field-initializers)
# GCC raises these falsely once it has inlined std::optional, std::vector or a conditional temporary.
set(false_alarms -Wno-maybe-uninitialized -Wno-free-nonheap-object -Wno-dangling-pointer)
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:${false_alarms}>")

# Otherwise a later package sets this, and the second configuration changes every command.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(utf8proc REQUIRED)

add_subdirectory(lib)
add_subdirectory(apps/onnxkit)
add_subdirectory(tools)
add_subdirectory(share)
if(ONNXKIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
