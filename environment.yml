# Everything that building, testing and linting need. ./dev creates it on first use.
name: onnxkit
channels: [conda-forge]
dependencies:
  # Toolchain
  - gxx=15
  - sysroot_linux-64=2.28  # the oldest glibc that the program runs on
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - pkg-config
  # Libraries
  - libonnx=1.22
  - libprotobuf
  - openblas=0.3.34
  - libhwy=1.4
  - cli11=2.7
  - spdlog=1.17
  - fmt=12
  - nlohmann_json=3.12
  - xxhash=0.8
  - libzip=1.11
  - zlib=1.3
  - re2
  - libutf8proc=2
  - pcre2=10
  - graphviz=14
  # Loaded on first use
  - libjpeg-turbo=3
  - libpng=1.6
  - libexif=0.6
  - libsndfile=1.2
  - soxr=0.1
  - openssl=3
  # Tests; the Python package holds ONNX's backend test data.
  - gtest=1.17
  - rapidcheck=2023.4.13
  - python=3.11
  - onnx=1.22
  - pytest=9
  - pillow=12
  - zsh
  - fish
  # Linters
  - clang-tools=22
  - clang-22  # has the compiler headers that clang-tidy needs
  - ruff=0.16
  - mypy=1.20
