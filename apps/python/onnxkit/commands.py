"""The program's commands as functions. A model is a path, bytes or an onnx.ModelProto.

One that writes a model returns the path `output` or, without that, a ModelProto. What the command
would print goes to the logger `onnxkit`, at the level INFO.
"""

import json
import logging
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from onnxkit import _native
from onnxkit._arguments import ModelLike, PathLike, choice, content_of, load

Shapes = Mapping[str, Sequence[int | str]]


class Report(dict[str, Any]):
    """The fields of the command's --json. As a string, it is what the command prints."""

    def __init__(self, report: _native.Report) -> None:
        super().__init__(json.loads(report.json))
        #: False if a check has failed or a difference was found.
        self.ok = report.ok
        self.text = report.text.decode(errors="replace")

    def __str__(self) -> str:
        return self.text


def _sized(model: ModelLike, input_shapes: Shapes | None) -> _native.Model:
    shapes = [f"{name}:{','.join(map(str, shape))}" for name, shape in (input_shapes or {}).items()]
    return load(model).with_shapes(shapes) if shapes else load(model)


def _written(write: Callable[[PathLike], _native.Report], output: PathLike | None) -> Any:
    if output is not None:
        logging.getLogger("onnxkit").info("%s", Report(write(output)))
        return output
    import onnx

    with tempfile.TemporaryDirectory() as folder:
        return onnx.load(_written(write, Path(folder, "model.onnx")))


def inspect(
    model: ModelLike,
    *,
    input_shapes: Shapes | None = None,
    nodes: bool = False,
    tensors: bool = False,
    weights: bool = False,
) -> Report:
    return Report(_native.inspect(_sized(model, input_shapes), nodes, tensors, weights))


def check(model: ModelLike) -> Report:
    """Every problem of the model. One that is invalid raises nothing: see `ok`."""
    if isinstance(model, str | os.PathLike):
        return Report(_native.check(model))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(content_of(model))
        return check(path)


def diff(
    a: ModelLike, b: ModelLike, *, run: bool = False, inputs: Mapping[str, Any] | None = None
) -> Report:
    """`inputs` implies `run`. Seeded values stand in for those that it lacks."""
    return Report(_native.diff(load(a), load(b), run or bool(inputs), dict(inputs or {})))


def simplify(
    model: ModelLike,
    output: PathLike | None = None,
    *,
    input_shapes: Shapes | None = None,
    skip: Sequence[str] = (),
    freeze_defaults: bool = False,
    verify: bool = True,
) -> Any:
    source = _sized(model, input_shapes)
    return _written(lambda to: _native.simplify(source, to, skip, freeze_defaults, verify), output)


def convert(
    model: ModelLike,
    output: PathLike | None = None,
    *,
    input_shapes: Shapes | None = None,
    opset: int | None = None,
    weights: Literal["f32", "f16", "bf16", "int8", "int4"] | None = None,
    standard: bool = False,
    simplify: bool = True,
    verify: bool = True,
) -> Any:
    """The extension of `output` chooses the format."""
    source = _sized(model, input_shapes)
    storages = ("f32", "f16", "bf16", "int8", "int4")
    storage = None if weights is None else choice("weights", weights, storages)
    return _written(
        lambda to: _native.convert(source, to, opset or 0, storage, standard, simplify, verify),
        output,
    )


def _sample_folder(samples: Iterable[Mapping[str, Any]], folder: str) -> str:
    import numpy as np

    for number, sample in enumerate(samples):
        np.savez(Path(folder, f"sample{number}.npz"), **sample)
    return folder


def quantize(
    model: ModelLike,
    output: PathLike | None = None,
    *,
    to: Literal["int8", "int4", "f16"] = "int8",
    calibrate: PathLike | Iterable[Mapping[str, Any]] = "",
    keep: Sequence[str] = (),
    min_cosine: float | None = None,
    min_top1: float | None = None,
) -> Any:
    """`calibrate` is a file, a folder, or a dictionary of arrays for each run."""
    source, kind = load(model), choice("to", to, ("int8", "int4", "f16"))
    with tempfile.TemporaryDirectory() as folder:
        samples = (
            calibrate
            if isinstance(calibrate, str | os.PathLike)
            else _sample_folder(calibrate, folder)
        )
        return _written(
            lambda path: _native.quantize(source, path, kind, samples, keep, min_cosine, min_top1),
            output,
        )
