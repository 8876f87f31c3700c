# What ./dev test-arm compiles and runs with.
name: onnxkit-arm-tools
channels: [conda-forge]
dependencies:
  - gxx_linux-aarch64=15
  - sysroot_linux-aarch64=2.28
  - qemu-execve-aarch64
