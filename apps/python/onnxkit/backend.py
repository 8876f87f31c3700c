"""onnxkit as an `onnx.backend`. It needs the package onnx."""

from collections.abc import Mapping
from typing import Any

import onnx
from onnx import helper, numpy_helper
from onnx.backend.base import Backend, BackendRep, namedtupledict

from onnxkit._arguments import ModelLike
from onnxkit.errors import InvalidInput
from onnxkit.session import InferenceSession


def _plain(value: Any) -> Any:
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


class Prepared(BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session

    def run(self, inputs: Any, **options: Any) -> tuple[Any, ...]:
        """Takes one array, a list in the model's order, or a dictionary."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            ports = self.session.get_inputs()
            if len(values) > len(ports):
                raise InvalidInput(f"the model has {len(ports)} inputs, but gets {len(values)}")
            inputs = {port.name: value for port, value in zip(ports, values, strict=False)}
        outputs = self.session.run(None, {name: _plain(value) for name, value in inputs.items()})
        names = [port.name for port in self.session.get_outputs()]
        return namedtupledict("Outputs", names)(*outputs)


class OnnxkitBackend(Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: ModelLike, device: str = "CPU", **options: Any) -> Prepared:
        if not cls.supports_device(device):
            raise ValueError(f"onnxkit runs on the CPU, not on {device}")
        return Prepared(InferenceSession(model))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **options: Any,
    ) -> tuple[Any, ...]:
        given = dict(zip(filter(None, node.input), inputs, strict=True))
        graph = helper.make_graph(
            [node],
            "node",
            [helper.make_empty_tensor_value_info(name) for name in given],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        newest = (
            onnx.defs.onnx_ml_opset_version() if node.domain else onnx.defs.onnx_opset_version()
        )
        opset = helper.make_opsetid(node.domain, options.get("opset_version", newest))
        return cls.prepare(helper.make_model(graph, opset_imports=[opset]), device).run(given)


is_compatible = OnnxkitBackend.is_compatible
prepare = OnnxkitBackend.prepare
run_model = OnnxkitBackend.run_model
run_node = OnnxkitBackend.run_node
supports_device = OnnxkitBackend.supports_device
