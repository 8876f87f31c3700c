import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

ROOT = Path(__file__).resolve().parents[2]
ONNXKIT = os.environ.get("ONNXKIT", str(ROOT / "build/release/bin/onnxkit"))
DIGITS = ROOT / "examples/digits/digits.onnx"
SEVEN = ROOT / "examples/digits/seven.npy"


def onnxkit(*arguments, status=0, **options):
    options = {"capture_output": True, "encoding": "utf-8", "timeout": 120} | options
    done = subprocess.run([ONNXKIT, *map(str, arguments)], **options)
    assert done.returncode == status, done.stderr
    return done


def report(*arguments, status=0):
    result = json.loads(onnxkit(*arguments, "--json", status=status).stdout)
    assert result["schema"] == 1
    return result


def refusal(*arguments, **options):
    return onnxkit(*arguments, status=1, **options).stderr


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def save_model(text, path="model.onnx", opset=21, **weights):
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}, "my": 1]> {text}'
    )
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in weights.items())
    onnx.save(model, path)
    return model


def run(model, *flags, **inputs):
    np.savez("inputs.npz", **inputs)
    onnxkit("run", model, "--input", "inputs.npz", "-o", "outputs.npz", *flags)
    with np.load("outputs.npz") as outputs:
        return list(outputs.values())


def evaluate(model, **inputs):
    """ONNX's own evaluator."""
    return ReferenceEvaluator(str(model)).run(None, inputs)


def peak_kilobytes(*arguments):
    # A child's peak starts at its parent's size, so the parent must be a small one.
    script = '"$@" >/dev/null & while grep -s VmHWM /proc/$!/status; do :; done'
    command = ["sh", "-c", script, "sh", ONNXKIT, *map(str, arguments)]
    # AddressSanitizer would hold on to all that the program frees.
    options = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"
    env = os.environ | {"ASAN_OPTIONS": options}
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, env=env)
    assert "error" not in done.stderr, done.stderr
    return int(done.stdout.split()[-2])


def distance(actual, expected):
    actual, expected = np.float64(actual), np.float64(expected)
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def identity(kind):
    """A model that shows what a file became."""
    save_model(f"g ({kind} x) => ({kind} y) {{ y = Identity(x) }}")
    return Path("model.onnx")


def result(model, *flags):
    onnxkit("run", model, *flags, "-o", "result.npy")
    return np.load("result.npy")
