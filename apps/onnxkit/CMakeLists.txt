find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)

file(GLOB commands CONFIGURE_DEPENDS commands/*.cpp)
add_library(onnxkit_commands OBJECT command.cpp ${commands})
target_include_directories(onnxkit_commands PUBLIC .)
target_link_libraries(onnxkit_commands PUBLIC onnxkit nlohmann_json::nlohmann_json)

add_executable(onnxkit_cli main.cpp parser.cpp console.cpp)
# As a shared library, spdlog would have a thousand symbols to bind at each start.
target_link_libraries(onnxkit_cli PRIVATE onnxkit_commands CLI11::CLI11 spdlog::spdlog_header_only)
set_target_properties(onnxkit_cli PROPERTIES OUTPUT_NAME onnxkit)
# Unoptimised, the parser takes a twentieth of a small model's run. It is slow to compile.
set_source_files_properties(parser.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)

add_executable(onnxkit_manuals manuals.cpp)
target_link_libraries(onnxkit_manuals PRIVATE onnxkit_commands)
target_compile_options(onnxkit_manuals PRIVATE -O0)
set_target_properties(onnxkit_manuals PROPERTIES RUNTIME_OUTPUT_DIRECTORY .)
add_custom_command(TARGET onnxkit_manuals POST_BUILD
  COMMAND onnxkit_manuals ${CMAKE_CURRENT_BINARY_DIR}/share)
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/share/ TYPE DATA)
