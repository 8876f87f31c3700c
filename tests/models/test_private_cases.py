"""ONNX Runtime agrees with the results that tests/cli expects of its private operators."""

import runpy
from pathlib import Path

import onnx
import onnxruntime
import pytest
from peers import onnxkit, theirs

CASES = runpy.run_path(str(Path(__file__).parents[1] / "cli/private_cases.py"))["CASES"]
# ONNX Runtime specifies these, but cannot run them.
SPECIFIED_ONLY = ("QLinearReduceMean", "QLinearAdd-no_zero_points")


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith(SPECIFIED_ONLY)])
def test_as_written(name):
    case = CASES[name]
    case.check(theirs(case.model(14).SerializeToString(), case.feed))


@pytest.mark.parametrize("name", CASES)
def test_as_standard_operators(name, tmp_path):
    case, model, standard = CASES[name], tmp_path / "model.onnx", tmp_path / "standard.onnx"
    onnx.save(case.model(14), model)
    onnxkit("convert", model, "--standard", "-o", standard)
    # Its optimiser would round the activations of a product with block weights to 8 bits.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    case.check(onnxruntime.InferenceSession(standard, options).run(None, case.feed))
