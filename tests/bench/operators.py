"""Time single operators beside ONNX Runtime, compare their results, and print a Markdown table.

operators.py [PATTERN]
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from operator_cases import CASES, Fixed

SLOWEST_SHOWN = 12
NEWEST_FOR_PEER = 26
RANDOM = re.compile("Random|Bernoulli|Multinomial")


def model_of(op, case):
    pairs = [(f"x{i}", value) for i, value in enumerate(case.inputs) if value is not None]
    feed = {name: np.asarray(x, order="C") for name, x in pairs if not isinstance(x, Fixed)}
    graph = helper.make_graph(
        case.nodes,
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feed.items()
        ],
        [helper.make_empty_tensor_value_info(f"y{i}") for i in range(case.outputs)],
        [numpy_helper.from_array(np.asarray(x.value), n) for n, x in pairs if isinstance(x, Fixed)],
    )
    opsets = [helper.make_opsetid("", case.opset), helper.make_opsetid("ai.onnx.ml", case.ml_opset)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets), feed


def onnxkit(*arguments):
    command = [os.environ["ONNXKIT"], *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, capture_output=True, text=True, check=False).stdout)


def spelled_out(model, folder):
    """The peer gets operators that are too new for it in terms of older ones, where that can be."""
    if model.opset_import[0].version <= NEWEST_FOR_PEER:
        return model
    onnx.save(model, new := folder / "new.onnx")
    onnxkit("convert", new, "--opset", 21, "-o", old := folder / "old.onnx")
    return onnx.load(old) if old.exists() else None


def peer(model, feed, threads):
    """Its results, and its median time in milliseconds."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    session, times = onnxruntime.InferenceSession(model.SerializeToString(), options), []
    while len(times) < 3 or (sum(times) < 40 and len(times) < 200):
        start = time.perf_counter()
        results = session.run(None, feed)
        times.append(1e3 * (time.perf_counter() - start))
    return results, statistics.median(times[1:])


def save(folder, stem, values):
    for i, (name, value) in enumerate(values.items()):
        onnx.save_tensor(numpy_helper.from_array(value, name), folder / f"{stem}_{i}.pb")


def difference(name, model, feed, results, folder):
    """Leaves the case in the folder, in ONNX's test layout. None if the results agree."""
    onnx.save(model, folder / "model.onnx")
    (data := folder / "test_data_set_0").mkdir()
    save(data, "input", feed)
    if RANDOM.match(name) or not all(isinstance(y, np.ndarray) for y in results):
        return None
    save(data, "output", {f"y{i}": y for i, y in enumerate(results)})
    sizes = [np.abs(y[np.isfinite(y)]).max() for y in results if y.dtype.kind == "f"]
    verdict = onnxkit("test", folder, "--atol", 1e-4 * float(max(sizes, default=0)))
    return verdict["cases"][0]["message"] if verdict["failed"] else None


def measure(name, threads, folder):
    """Our milliseconds, and their ratio to the peer's."""
    model, feed = model_of(name, CASES[name])
    if (for_peer := spelled_out(model, folder)) is None:
        raise NotImplementedError
    results, theirs = peer(for_peer, feed, threads)
    if why := difference(name, model, feed, results, folder):
        sys.exit(f"{name} differs: {why}")
    flags = [f"--input={path}" for path in sorted(folder.glob("*/input_*.pb"))]
    runs = int(np.clip(30 / theirs, 3, 50))
    timing = onnxkit("bench", folder / "model.onnx", *flags, "--threads", threads, "--runs", runs)
    return timing["median_ms"], timing["median_ms"] / theirs


def main(pattern=""):
    rows = []
    for name in filter(re.compile(pattern).search, CASES):
        for threads in (1, 2):
            try:
                with tempfile.TemporaryDirectory() as folder:
                    rows.append((name, threads, *measure(name, threads, Path(folder))))
            except (
                NotImplementedError,
                onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented,
            ):
                print(f"ONNX Runtime cannot run {name}", file=sys.stderr)
                break
    rows.sort(key=lambda row: -row[3])
    print("| Operator | Threads | onnxkit, ms | ÷ ONNX Runtime |\n| --- | --- | --- | --- |")
    for name, threads, ms, ratio in rows if pattern else rows[:SLOWEST_SHOWN]:
        print(f"| {name} | {threads} | {ms:.3f} | {ratio:.2f} |")
    mean = statistics.geometric_mean(row[3] for row in rows)
    print(f"| Geometric mean of {len({row[0] for row in rows})} cases | | | {mean:.2f} |")
    if not pattern:
        known = {entry["name"].rpartition(":")[2] for entry in onnxkit("ops")["operators"]}
        print("\nNot timed:", ", ".join(sorted(known - {row[0].split()[0] for row in rows})))


if __name__ == "__main__":
    main(*sys.argv[1:])
