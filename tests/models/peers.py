"""Running a model through onnxkit, which $ONNXKIT names, and through ONNX Runtime."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper


def onnxkit(*arguments):
    done = subprocess.run(
        [os.environ["ONNXKIT"], *map(str, arguments), "--json"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def input_flags(feed, folder):
    for name, value in feed.items():
        path = Path(folder, f"{name.replace('/', '_')}.pb")
        onnx.save_tensor(numpy_helper.from_array(value, name), path)
        yield from ("--input", path)


def read_output(path, like):
    if isinstance(like, list):
        maps = onnx.SequenceProto.FromString(path.read_bytes()).map_values
        rows = map(numpy_helper.to_dict, maps)
        return [
            {k.decode() if isinstance(k, bytes) else k: v for k, v in row.items()} for row in rows
        ]
    return numpy_helper.to_array(onnx.load_tensor(path))


def ours(model, feed, like):
    with tempfile.TemporaryDirectory() as folder:
        onnxkit("run", model, *input_flags(feed, folder), "--format", "pb", "-o", f"{folder}/")
        return [read_output(Path(folder, f"output_{i}.pb"), value) for i, value in enumerate(like)]


def theirs(model, feed):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options).run(None, feed)


def assert_close(actual, expected, scaled=1e-4):
    """Floats may be off by `scaled` times the largest expected magnitude."""
    for a, e in zip(actual, expected, strict=True):
        if isinstance(e, list):
            assert [sorted(row) for row in a] == [sorted(row) for row in e]
            a, e = (
                np.float32([[row[key] for key in sorted(row)] for row in rows]) for rows in (a, e)
            )
        assert (a.dtype, a.shape) == (e.dtype, e.shape)
        if e.dtype.kind == "f":
            np.testing.assert_allclose(a, e, rtol=0, atol=scaled * np.abs(e).max(initial=0))
        else:
            np.testing.assert_array_equal(a, e)


def assert_agrees(model, feed, scaled=1e-4):
    """The model, its .okm file and its simplified form all give ONNX Runtime's results."""
    expected = theirs(model, feed)
    assert_close(ours(model, feed, expected), expected, scaled)
    with tempfile.TemporaryDirectory() as folder:
        native, simple = Path(folder, "model.okm"), Path(folder, "simple.onnx")
        onnxkit("convert", model, "-o", native)
        assert_close(ours(native, feed, expected), expected, scaled)
        onnxkit("simplify", model, *input_flags(feed, folder), "-o", simple)
        assert_close(theirs(simple, feed), expected, scaled)
