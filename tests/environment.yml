# What the tests take their verdicts from, and cannot share an environment with the build.
name: onnxkit-judges
channels: [conda-forge]
dependencies:
  - python=3.11
  - pytest=9
  - numpy
  - pillow=12
  - firefox
  - geckodriver
  - selenium
  - pip
  # The newest specification, with its node tests; libonnx is older.
  - pip: [onnx==1.24.0, onnxruntime]
