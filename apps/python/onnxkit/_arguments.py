"""Models and choices, as callers give them."""

import os
from collections.abc import Sequence
from typing import Protocol

from onnxkit import _native


class Message(Protocol):
    """An onnx.ModelProto."""

    def SerializeToString(self) -> bytes: ...


PathLike = str | os.PathLike[str]
ModelLike = PathLike | bytes | bytearray | memoryview | Message


def content_of(model: ModelLike) -> bytes:
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if hasattr(model, "SerializeToString"):
        return model.SerializeToString()
    raise TypeError(f"a model is a path, bytes or a ModelProto, not {type(model).__name__}")


def load(model: ModelLike) -> _native.Model:
    if isinstance(model, str | os.PathLike):
        return _native.load(model)
    return _native.from_bytes(content_of(model))


def choice(name: str, value: str, choices: Sequence[str]) -> int:
    if value not in choices:
        raise ValueError(f"{name} is {value!r}, but must be one of {', '.join(choices)}")
    return choices.index(value)
