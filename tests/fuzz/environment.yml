# The compiler for ./dev fuzz and ./dev sanitize. Libraries come from the main environment.
name: onnxkit-clang
channels: [conda-forge]
dependencies:
  - clangxx=22
  - compiler-rt=22
  - llvm-tools=22
  - gxx=15  # has the standard library
