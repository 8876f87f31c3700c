"""ONNX's node tests at other opsets. Its checker, its data and ONNX Runtime give the verdicts."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from support import ONNXKIT, ROOT, onnxkit, random, refusal, report, save_model

FAILURES = (ROOT / "tests/conformance/expected_failures.txt").read_text()
CASES = sorted(Path(os.environ["ONNXKIT_JUDGES"], "node").iterdir())
CASES = [case for case in CASES if f"node/{case.name} " not in FAILURES]
STRIDE = int(os.environ.get("ONNXKIT_STRIDE", 9))


def is_right_at(case, opset):
    """False for a refusal, which must name a node."""
    folder = Path(case.name)
    folder.mkdir()
    (folder / "test_data_set_0").symlink_to(case / "test_data_set_0")
    command = [ONNXKIT, "convert", case / "model.onnx", f"--opset={opset}", "--no-verify"]
    done = subprocess.run(
        [*command, "-o", folder / "model.onnx"], capture_output=True, text=True, timeout=20
    )
    if done.returncode != 0:
        assert done.returncode == 1 and f"to opset {opset}" in done.stderr, done.stderr
        assert "node" in done.stderr or "type" in done.stderr, done.stderr
        return False
    model = onnx.load(folder / "model.onnx")
    assert {entry.domain: entry.version for entry in model.opset_import}.get("", opset) == opset
    onnx.checker.check_model(model, full_check=True)
    onnxkit("test", folder)
    return True


@pytest.mark.parametrize(("opset", "share"), [(7, 0.3), (11, 0.5), (13, 0.6), (21, 0.8), (29, 1)])
def test_a_case_keeps_its_results_or_is_refused_by_name(opset, share):
    cases, moved, faults = CASES[opset % STRIDE :: STRIDE], 0, []
    for case in cases:
        try:
            moved += is_right_at(case, opset)
        except (
            AssertionError,
            onnx.checker.ValidationError,
            onnx.shape_inference.InferenceError,
        ) as e:
            faults.append(f"{case.name}: {str(e)[:200]}")
    assert not faults, "\n".join(faults)
    assert moved >= share * len(cases)


@pytest.mark.parametrize(("opset", "ir_version"), [(7, 3), (12, 7), (17, 8)])
def test_a_new_transformer_block_runs_in_an_old_runtime(opset, ir_version):
    nodes = """n = LayerNormalization(x, g) a = Attention(n, n, n) r = RMSNormalization(a, g)
        y = Gelu<approximate="tanh">(r)"""
    save_model(f"g (float[1,2,5,8] x) => (float[1,2,5,8] y) {{ {nodes} }}", opset=23, g=random(8))
    assert report("convert", "model.onnx", "--opset", opset, "-o", "old.onnx")["verified"]
    assert onnx.load("old.onnx").ir_version == ir_version
    feed = {"x": random(1, 2, 5, 8)}
    old, new = (onnxruntime.InferenceSession(f).run(None, feed) for f in ("old.onnx", "model.onnx"))
    np.testing.assert_allclose(old, new, atol=1e-5)


def test_every_node_in_the_way_is_named():
    save_model("g (float[3,3] x) => (a, b) { [one] a = Det(x) [two] b = Det(x) }")
    message = refusal("convert", "model.onnx", "--opset", 9, "--no-simplify", "-o", "old.onnx")
    assert "'one'" in message and "'two'" in message
    assert not Path("old.onnx").exists()


def test_the_two_next_opsets_are_tried_and_later_ones_refused():
    newest = onnx.defs.onnx_opset_version()
    save_model("g (float[2] x) => (y) { y = Relu(x) }", opset=newest + 2)
    assert "warning" in onnxkit("run", "model.onnx", "--set", "x=1,2").stderr
    save_model("g (float[2] x) => (y) { y = Relu(x) }", opset=newest + 3)
    assert f"opset {newest + 3}" in refusal("run", "model.onnx", "--set", "x=1,2")


def test_every_operator_of_the_specification_is_accounted_for():
    listed = report("ops")
    known = {entry["name"] for entry in listed["operators"]} | set(listed["unsupported"])
    known = {name.rpartition(":")[2] for name in known}
    standard = {s.name for s in onnx.defs.get_all_schemas() if s.domain in ("", "ai.onnx.ml")}
    assert standard - known == set()
