cmake_minimum_required(VERSION 3.20)
project(embed LANGUAGES CXX)

find_package(onnxkit REQUIRED)
add_executable(embed main.cpp)
target_link_libraries(embed PRIVATE onnxkit::onnxkit)
