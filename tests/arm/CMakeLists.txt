# The kernels and their tests alone, for AArch64: see ./dev test-arm.
cmake_minimum_required(VERSION 3.25)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
project(onnxkit_arm LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(utf8proc REQUIRED)
find_path(googletest googlemock/src/gmock-all.cc HINTS ENV GOOGLETEST_SOURCE PATHS /usr/src/googletest)
if(NOT googletest)
  message(FATAL_ERROR "GoogleTest's source is missing. Install Debian's package googletest, "
    "or set GOOGLETEST_SOURCE to a checkout.")
endif()
add_library(gmock ${googletest}/googletest/src/gtest-all.cc ${googletest}/googlemock/src/gmock-all.cc
  ${googletest}/googlemock/src/gmock_main.cc)
target_include_directories(gmock SYSTEM PUBLIC ${googletest}/googletest ${googletest}/googletest/include
  ${googletest}/googlemock ${googletest}/googlemock/include)

set(lib ${PROJECT_SOURCE_DIR}/../../lib)
file(GLOB sources CONFIGURE_DEPENDS ${lib}/core/*.cpp ${lib}/kernels/*.cpp ${lib}/verify/compare.cpp)
list(FILTER sources EXCLUDE REGEX "/version[.]cpp")
add_library(kernels STATIC ${sources})
# No test here loads OpenBLAS, so the host's header will do.
find_path(blas_headers cblas.h HINTS $ENV{ONNXKIT_ENVIRONMENT}/include REQUIRED)
target_compile_options(kernels PRIVATE -idirafter ${blas_headers})
target_include_directories(kernels PUBLIC ${lib} ${lib}/include)
target_link_libraries(kernels PUBLIC fmt::fmt hwy::hwy utf8proc::utf8proc Threads::Threads
  ${CMAKE_DL_LIBS})
# As in the library, which has no kernels for vectors of open length.
target_compile_definitions(kernels PRIVATE "HWY_DISABLED_TARGETS=(HWY_ALL_SVE|HWY_NEON_BF16|HWY_NEON)")
target_compile_options(kernels PRIVATE -O2 -Wall -Wextra -Werror -Wno-missing-field-initializers
  -Wno-maybe-uninitialized -Wno-psabi)

file(GLOB tests CONFIGURE_DEPENDS ../kernels/*_test.cpp)
add_executable(kernel_tests ${tests} ../support/allocations.cpp ../support/plain_layer.cpp
  ../support/tensors.cpp)
target_include_directories(kernel_tests PRIVATE ..)
target_compile_options(kernel_tests PRIVATE -Wno-psabi)
target_link_libraries(kernel_tests PRIVATE kernels gmock)
