# What the tests take their verdicts from, and cannot share an environment with the build.
name: onnxkit-judges
channels: [conda-forge]
dependencies:
  - python=3.11
  - pytest=9
  - numpy
  - pillow=12
  - firefox
  - gtk3  # Firefox needs these, and does not say so
  - nss
  - alsa-lib
  - geckodriver
  - selenium
  - nanobind=2  # for its headers, to lint apps/python
  - pip
  # The newest specification, with its node tests; libonnx is older.
  # Some hold what ml_dtypes makes of a float beyond int4, which ONNX leaves undefined.
  - pip: [onnx==1.24.0, ml_dtypes==0.5.4, onnxruntime]
