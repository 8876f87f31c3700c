# The peers and exporters that ./dev test-models and ./dev bench need.
name: onnxkit-peers
channels: [conda-forge]
dependencies:
  - python=3.11
  - pytest=9
  - numpy
  - onnx=1.22
  - pytorch-cpu
  - torchvision
  - timm
  - transformers
  - huggingface_hub
  - scikit-learn
  - skl2onnx
  - pip
  # Their makers' own builds are the newest, and the ones that people compare with.
  - pip: [onnxruntime, onnxscript, openvino]
