"""A toolkit for ONNX models. To run one, use it as you would onnxruntime."""

from onnxkit._native import version as __version__
from onnxkit.commands import Report, check, convert, diff, inspect, quantize, simplify
from onnxkit.errors import (
    Error,
    FileError,
    InvalidInput,
    InvalidModel,
    OutOfMemory,
    Unsupported,
    set_default_logger_severity,
)
from onnxkit.options import ExecutionMode, GraphOptimizationLevel, RunOptions, SessionOptions
from onnxkit.session import (
    InferenceSession,
    ModelMetadata,
    NodeArg,
    get_available_providers,
    get_device,
)

__all__ = [
    "Error",
    "ExecutionMode",
    "FileError",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidInput",
    "InvalidModel",
    "ModelMetadata",
    "NodeArg",
    "OutOfMemory",
    "Report",
    "RunOptions",
    "SessionOptions",
    "Unsupported",
    "__version__",
    "check",
    "convert",
    "diff",
    "get_available_providers",
    "get_device",
    "inspect",
    "quantize",
    "set_default_logger_severity",
    "simplify",
]
