import os
from collections.abc import Iterable, Sequence
from typing import Any

_Path = str | os.PathLike[str]

version: str

class Model:
    def with_shapes(self, shapes: Sequence[str], /) -> Model: ...

class Port:
    name: str
    type: str
    shape: list[int] | None
    size_names: list[str]
    has_default: bool

class Runner:
    inputs: list[Port]
    outputs: list[Port]
    def run(
        self, names: Iterable[str] | None, feed: dict[str, Any], options: object, /
    ) -> list[Any]: ...

class Report:
    text: bytes
    json: str
    ok: bool

def load(path: _Path, /) -> Model: ...
def from_bytes(content: bytes, /) -> Model: ...
def prepare(model: Model, threads: int, precision: int, /) -> Runner: ...
def inspect(model: Model, nodes: bool, tensors: bool, weights: bool, /) -> Report: ...
def check(path: _Path, /) -> Report: ...
def diff(a: Model, b: Model, run: bool, feed: dict[str, Any], /) -> Report: ...
def simplify(
    model: Model, path: _Path, skip: Sequence[str], freeze_defaults: bool, verify: bool, /
) -> Report: ...
def convert(
    model: Model,
    path: _Path,
    opset: int,
    weights: int | None,
    standard: bool,
    simplify: bool,
    verify: bool,
    /,
) -> Report: ...
def quantize(
    model: Model,
    path: _Path,
    to: int,
    calibrate: _Path,
    keep: Sequence[str],
    min_cosine: float | None,
    min_top1: float | None,
    /,
) -> Report: ...
