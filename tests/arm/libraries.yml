# What the kernels link to. ./dev test-arm installs these for AArch64.
name: onnxkit-arm-libraries
channels: [conda-forge]
dependencies:
  - libhwy
  - fmt=12
  - libutf8proc=2
