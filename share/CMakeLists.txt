include(CMakePackageConfigHelpers)

install(TARGETS onnxkit EXPORT onnxkit LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(TARGETS onnxkit_annex DESTINATION lib/onnxkit)
install(TARGETS onnxkit_cli)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/lib/include/ DESTINATION include)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/onnxkit)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/onnxkit)

install(EXPORT onnxkit NAMESPACE onnxkit:: FILE onnxkitTargets.cmake DESTINATION lib/cmake/onnxkit)
configure_file(onnxkitConfig.cmake.in onnxkitConfig.cmake @ONLY)
write_basic_package_version_file(onnxkitConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/onnxkitConfig.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/onnxkitConfigVersion.cmake DESTINATION lib/cmake/onnxkit)

configure_file(onnxkit.pc.in onnxkit.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/onnxkit.pc DESTINATION lib/pkgconfig)

# tools/bundle.py puts the dependencies in lib/onnxkit. Conda's compiler adds a search path of its
# own, which INSTALL_RPATH would keep.
install(CODE [[
  set(root "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
  file(RPATH_SET FILE "${root}/bin/onnxkit" NEW_RPATH "$ORIGIN/../lib:$ORIGIN/../lib/onnxkit")
  file(RPATH_SET FILE "${root}/lib/$<TARGET_FILE_NAME:onnxkit>" NEW_RPATH "$ORIGIN/onnxkit")
  file(RPATH_SET FILE "${root}/lib/onnxkit/$<TARGET_FILE_NAME:onnxkit_annex>" NEW_RPATH "$ORIGIN")
]])
