"""The forms in which people ship a float32 model, as ONNX Runtime's own tools write them."""

import logging
from types import SimpleNamespace

import onnx
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers import float16, optimizer


def static(layout, activations="QUInt8"):
    def write(path, feed):
        feeds = iter([feed])
        quantization.quantize_static(
            path,
            path,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            quantization.QuantFormat[layout],
            per_channel=True,
            activation_type=quantization.QuantType[activations],
        )

    return write


def dynamic(path, _):
    quantization.quantize_dynamic(
        path,
        path,
        op_types_to_quantize=["MatMul", "Attention", "Gather", "LSTM"],
        per_channel=True,
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )


def half(path, _):
    onnx.save(float16.convert_float_to_float16(onnx.load(path), keep_io_types=True), path)


def blocks(bits):
    def write(path, _):
        tool = MatMulNBitsQuantizer(
            onnx.load(path), bits=bits, block_size=32, is_symmetric=True, accuracy_level=4
        )
        tool.process()
        onnx.save(tool.model.model, path)

    return write


def optimised(path, _):
    optimizer.optimize_model(str(path), "bert", opt_level=1).save_model_to_file(str(path))


# The original, and the steps that each rewrite the file in place.
SHIPPED = {
    "resnet50_qdq": ("resnet50", [static("QDQ", "QInt8")]),
    "resnet50_qoperator": ("resnet50", [static("QOperator")]),
    "resnet50_f16": ("resnet50", [half]),
    "resnext50_qdq": ("resnext50", [static("QDQ")]),
    "mobilenet_v2_qdq": ("mobilenet_v2", [static("QDQ")]),
    "vit_small_dynamic": ("vit_small", [dynamic]),
    "bert_base_dynamic": ("bert_base", [dynamic]),
    "bilstm_dynamic": ("bilstm", [dynamic]),
    "minilm_dynamic": ("minilm", [dynamic]),
    "minilm_f16": ("minilm", [half]),
    "minilm_q4": ("minilm", [blocks(4)]),
    "minilm_q8": ("minilm", [blocks(8)]),
    "minilm_optimised": ("minilm", [optimised]),
    "minilm_optimised_int8": ("minilm", [optimised, dynamic]),
}

logging.disable(logging.WARNING)
