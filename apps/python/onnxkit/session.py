"""Running a model, by the calls of ONNX Runtime."""

import json
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from onnxkit import _native
from onnxkit._arguments import ModelLike, choice, load
from onnxkit.options import RunOptions, SessionOptions

_PROVIDER = "CPUExecutionProvider"
Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


def get_available_providers() -> list[str]:
    return [_PROVIDER]


def get_device() -> str:
    return "CPU"


@dataclass(frozen=True)
class NodeArg:
    """An input or output. An open size is its name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def _node_arg(port: _native.Port) -> NodeArg:
    sizes = zip(port.shape or [], port.size_names, strict=True)
    return NodeArg(port.name, port.type, [n if n >= 0 else name or None for n, name in sizes])


class InferenceSession:
    """A model that is ready to run. Threads may share it, and so may a forked child."""

    def __init__(
        self,
        path_or_bytes: ModelLike,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **tuning: Any,
    ) -> None:
        self._options = options = sess_options or SessionOptions()
        self.set_providers(providers, provider_options)
        self._model = load(path_or_bytes)
        precision = choice("precision", options.precision, ("f32", "exact", "bf16"))
        self._runner = _native.prepare(self._model, options.intra_op_num_threads, precision)
        if options.optimized_model_filepath:
            _native.simplify(self._model, options.optimized_model_filepath, [], False, True)

    def run(
        self,
        output_names: Iterable[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The named outputs, or all. Dense arrays are read where they lie."""
        feed = input_feed if type(input_feed) is dict else dict(input_feed)
        return self._runner.run(output_names, feed, run_options)

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self._runner.inputs if not port.has_default]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self._runner.inputs if port.has_default]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self._runner.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        facts = json.loads(_native.inspect(self._model, False, False, False).json)
        about = facts["about"]
        return ModelMetadata(
            producer_name=about["producer_name"],
            graph_name=about["graph_name"],
            domain=about["domain"],
            description=about["doc_string"],
            graph_description=about["graph_doc_string"],
            version=about["model_version"],
            custom_metadata_map=facts["metadata"],
        )

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return get_available_providers()

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_PROVIDER: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Any list is accepted. As in ONNX Runtime, one that is not available gets a warning."""
        for provider in providers or []:
            name = provider if isinstance(provider, str) else provider[0]
            if name != _PROVIDER:
                warnings.warn(f"{name} is not available; onnxkit runs on the CPU", stacklevel=3)
