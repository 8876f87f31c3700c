# The wheel: an installation of onnxkit, and a module on its public headers. pip starts here.
cmake_minimum_required(VERSION 3.26)

cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)
set(installation ${CMAKE_CURRENT_BINARY_DIR}/installation)
# pip's own search path is not meant for the environment's Python.
set(dev ${CMAKE_COMMAND} -E env --unset=PYTHONPATH ${root}/dev)
execute_process(COMMAND ${dev} install ${installation} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${dev} exec printenv CXX OUTPUT_VARIABLE CMAKE_CXX_COMPILER
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

project(onnxkit_python LANGUAGES CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
find_package(onnxkit CONFIG REQUIRED PATHS ${installation} NO_DEFAULT_PATH)

nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS NOMINSIZE module.cpp calls.cpp values.cpp)
target_link_libraries(_native PRIVATE onnxkit::onnxkit)
target_compile_options(_native PRIVATE -Wall -Wextra -Werror -Wno-missing-field-initializers)

set(package ${CMAKE_CURRENT_BINARY_DIR}/package)
add_custom_command(TARGET _native POST_BUILD VERBATIM
  COMMAND ${Python_EXECUTABLE} ${root}/tools/isolate.py ${installation} $<TARGET_FILE:_native> ${package})
install(DIRECTORY ${package}/ DESTINATION onnxkit USE_SOURCE_PERMISSIONS)
