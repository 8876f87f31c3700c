"""Operators at sizes that take vectors and threads, and at odd ones, against ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from operator_cases import CASES, Fixed, below, boxes, floats, forest, ints, normal, one_node
from operators import NEWEST_FOR_PEER, RANDOM, difference, model_of
from support import refusal, report

NO_TENSORS = ("ZipMap", "SplitToSequence")


def expect_case_agrees(name, case):
    model, feed = model_of(name, case)
    results = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)
    folder = Path(str(len(list(Path().iterdir()))))
    folder.mkdir()
    assert difference(name, model, feed, results, folder) is None, case.nodes


def expect_agreement(op, *inputs, **settings):
    expect_case_agrees(op, one_node(op, *inputs, **settings))


def can_be_judged(name):
    is_known = CASES[name].opset <= NEWEST_FOR_PEER
    return is_known and not RANDOM.match(name) and name not in NO_TENSORS


@pytest.mark.parametrize("name", [name for name in CASES if can_be_judged(name)])
def test_at_a_real_size(name):
    expect_case_agrees(name, CASES[name])


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
def test_pools_of_odd_windows(op):
    for rank in (1, 2, 3) * 4:
        kernel = below(3, rank) + 2
        window = {"kernel_shape": kernel, "strides": below(3, rank) + 1, "pads": below(2, 2 * rank)}
        window = {name: values.tolist() for name, values in window.items()}
        if op == "AveragePool":
            window["count_include_pad"] = int(below(2))
        expect_agreement(op, normal(2, 3, *below(9, rank) + 9), **window)


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
def test_pools_of_planes_that_are_cut_into_bands(op):
    for sizes in [[20011], [131, 257], [41, 4099], [37, 29, 31]] * 2:
        rank = len(sizes)
        window = {
            "kernel_shape": below(5, rank) + 3,
            "strides": below(4, rank) + 1,
            "dilations": below(2, rank) + 1,
            "pads": below(3, 2 * rank),
        }
        window = {name: values.tolist() for name, values in window.items()}
        if op == "AveragePool":
            window["count_include_pad"] = int(below(2))
        expect_agreement(op, normal(1, 2, *sizes), **window)


@pytest.mark.parametrize("op", ["ReduceMax", "ReduceL1", "ReduceLogSumExp"])
def test_any_axes_are_reduced(op):
    for mask in range(1, 16):
        axes = [axis for axis in range(4) if mask >> axis & 1]
        expect_agreement(op, normal(7, 3, 41, 37), ints(*axes))


def test_trees_with_every_test_and_missing_values():
    trees = forest("target", 21, 4, 2)
    tests = np.array(["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ"])
    modes = np.array(trees["nodes_modes"])
    trees["nodes_modes"] = np.where(
        modes == "LEAF", modes.astype(object), tests[below(5, len(modes))]
    ).tolist()
    trees["nodes_values"] = np.round(trees["nodes_values"]).tolist()
    trees["nodes_missing_value_tracks_true"] = below(2, len(modes)).tolist()
    x = np.round(normal(301, 50))
    x[x > 1] = np.nan
    for aggregate in ("SUM", "AVERAGE", "MIN", "MAX"):
        expect_agreement(
            "TreeEnsembleRegressor", x, n_targets=2, aggregate_function=aggregate, **trees
        )
    assert report("inspect", "0/model.onnx", "--plan")["plan"][0]["kernel"] == "Tables"


def test_a_tree_with_a_cycle_is_refused():
    trees = forest("target", 1, 2, 1)
    trees["nodes_truenodeids"][1] = 0
    model, _ = model_of(
        "trees", one_node("TreeEnsembleRegressor", normal(1, 50), n_targets=1, **trees)
    )
    Path("model.onnx").write_bytes(model.SerializeToString())
    assert "cycle" in refusal("bench", "model.onnx")


def test_suppression_goes_far_down_a_list_with_ties():
    scores = np.round(normal(2, 2, 3000), 1)
    expect_agreement(
        "NonMaxSuppression", np.stack([boxes(3000, 99)] * 2), scores, ints(9999), floats(0.3)
    )


@pytest.mark.parametrize(
    "flags", [{}, {"exclusive": 1}, {"reverse": 1}, {"exclusive": 1, "reverse": 1}]
)
def test_running_sums(flags):
    for axis in range(3):
        expect_agreement("CumSum", normal(5, 19, 23), Fixed(np.int64(axis)), **flags)


def test_ties_go_to_the_first_or_the_last():
    x = np.round(normal(9, 70, 33))
    for axis in (1, 2):
        expect_agreement("ArgMax", x, axis=axis)
        expect_agreement("ArgMin", x, axis=axis, select_last_index=1)
        expect_agreement("TopK", x, ints(20), outputs=2, axis=axis, largest=axis - 1)
