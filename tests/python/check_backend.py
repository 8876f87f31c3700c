"""ONNX's own runner, on what the program passes."""

import warnings

import numpy as np
import onnx.backend.test
import onnxkit.backend
from onnx import helper
from support import ROOT

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    runner = onnx.backend.test.BackendTest(onnxkit.backend, __name__)
for line in (ROOT / "tests/conformance/expected_failures.txt").read_text().splitlines():
    if not line.startswith("#"):
        runner.exclude(line.split()[0].partition("/")[2] + "_cpu")
# The runner takes the length of each item of a sequence, and one here is a scalar.
runner.exclude("test_loop16_seq_none_cpu")
# The others are whole models, which it would download.
OnnxBackendNodeModelTest = runner.test_cases["OnnxBackendNodeModelTest"]


def test_a_single_node():
    (y,) = onnxkit.backend.run_node(helper.make_node("Neg", ["x"], ["y"]), [np.float32([1, 2])])
    assert y.tolist() == [-1, -2]
