find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX 1.22 REQUIRED)
find_package(re2 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.45)
pkg_check_modules(xxhash REQUIRED libxxhash)
# These and OpenBLAS are not linked but loaded on first use: see core/shared_library.hpp.
pkg_check_modules(media REQUIRED libjpeg libpng16 libexif soxr libcrypto libzip)
find_path(SNDFILE_INCLUDE_DIR sndfile.h REQUIRED)
find_path(OPENBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas REQUIRED)
find_library(OPENBLAS_LIBRARY openblas REQUIRED)
cmake_path(GET OPENBLAS_LIBRARY PARENT_PATH openblas_folder)

add_subdirectory(annex)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/annex/[^/]*$")
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cpp core/halves.cpp media/pictures/scale.cpp)
set_source_files_properties(${kernel_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
set_source_files_properties(quantise/rounding.cpp quantise/quantise_by_rows.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-fno-trapping-math")
# Integer tensors wrap around on overflow, as NumPy's do. The other flags let loops be vectorised.
file(GLOB_RECURSE operator_sources CONFIGURE_DEPENDS ops/*.cpp core/cast.cpp verify/statistics.cpp)
set_source_files_properties(${operator_sources} PROPERTIES
  COMPILE_OPTIONS "-fwrapv;-fno-trapping-math;-fno-math-errno;$<$<CONFIG:Release>:-O3>")

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_source_files_properties(formats/checksum_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
endif()

set(onnx_files ${CMAKE_CURRENT_BINARY_DIR}/onnx_files.hpp)
add_custom_command(OUTPUT ${onnx_files} COMMAND describe_messages ${onnx_files} DEPENDS describe_messages)
set_source_files_properties(formats/onnx/message.cpp PROPERTIES
  OBJECT_DEPENDS ${onnx_files} INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

set(viewer ${PROJECT_SOURCE_DIR}/share/viewer)
set(viewer_page ${CMAKE_CURRENT_BINARY_DIR}/viewer_page.hpp)
file(GLOB viewer_files CONFIGURE_DEPENDS ${viewer}/*)
add_custom_command(OUTPUT ${viewer_page} DEPENDS ${viewer_files}
  COMMAND ${CMAKE_COMMAND} -DHEADER=${viewer_page} -P ${viewer}/embed.cmake)
set_source_files_properties(drawing/page.cpp PROPERTIES
  OBJECT_DEPENDS ${viewer_page} INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

# The tests link these objects, to reach what the shared library hides.
add_library(onnxkit_objects OBJECT ${sources})
target_include_directories(onnxkit_objects PUBLIC . include)
target_include_directories(onnxkit_objects SYSTEM PRIVATE
  ${OPENBLAS_INCLUDE_DIR} ${SNDFILE_INCLUDE_DIR} ${media_INCLUDE_DIRS} ${xxhash_INCLUDE_DIRS})
target_link_libraries(onnxkit_objects PUBLIC
  protobuf::libupb hwy::hwy fmt::fmt nlohmann_json::nlohmann_json
  utf8proc::utf8proc PkgConfig::pcre2 ZLIB::ZLIB
  Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(onnxkit_objects onnxkit_annex)
target_link_directories(onnxkit_objects PUBLIC ${openblas_folder})
# Kernels are compiled for AVX-512, AVX2 and the compiler's baseline. Each further target would cost
# build time, and those of open vector length cannot hold vectors in arrays.
set(skipped_targets HWY_SSSE3 HWY_SSE4 HWY_AVX3_DL HWY_AVX3_ZEN4 HWY_AVX3_SPR HWY_AVX10_2
  HWY_ALL_SVE HWY_RVV)
list(JOIN skipped_targets "|" skipped_targets)
target_compile_definitions(onnxkit_objects PRIVATE "HWY_DISABLED_TARGETS=(${skipped_targets})")
set_source_files_properties(core/version.cpp PROPERTIES
  COMPILE_DEFINITIONS ONNXKIT_VERSION="${PROJECT_VERSION}")

add_library(onnxkit SHARED)
add_library(onnxkit::onnxkit ALIAS onnxkit)
target_include_directories(onnxkit PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(onnxkit PUBLIC cxx_std_20)
# The static libgcc has the float16 conversions, which an older system's shared one lacks.
target_link_libraries(onnxkit PRIVATE onnxkit_objects gcc)
target_link_options(onnxkit PRIVATE
  LINKER:--as-needed
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(onnxkit PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
