"""Time onnxkit, its OpenBLAS backend, ONNX Runtime and OpenVINO, and print Markdown tables.

compare.py ZOO_FOLDER PEAK_PROGRAM [MODEL...]

Each measurement is a process of its own. The runtimes take turns, so all see the same noise.
"""

import importlib.metadata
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
from onnx import numpy_helper

ROUNDS = 3
RUNS = 7
# A process's peak memory starts at its parent's, so a small one stands in between.
LAUNCHER = """import os, sys
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
print(os.wait4(child, 0)[2].ru_maxrss)"""
OUR_FLAGS = {
    "onnxkit": [],
    "onnxkit bf16": ["--precision", "bf16"],
    "openblas": ["--backend", "openblas"],
}
TITLES = {
    "onnxkit": "onnxkit",
    "onnxkit bf16": "onnxkit in bfloat16",
    "openblas": "OpenBLAS backend",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "openvino bf16": "OpenVINO in bfloat16",
}
# For each model, the axis of its inputs that grows, and to what size.
LARGER = {
    "resnet50": (0, 16),
    "mobilenet_v2": (0, 16),
    "vit_small": (0, 16),
    "minilm": (1, 500),
    "bert_base": (1, 500),
}


def load_peer(runtime, model, feed, threads):
    if runtime == "onnxruntime":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        session = onnxruntime.InferenceSession(model, options)
        return lambda feed: session.run(None, feed)
    # Its telemetry would report each import.
    sys.modules["openvino_telemetry"] = None
    import openvino

    core = openvino.Core()
    graph = core.read_model(model)
    graph.reshape({name: value.shape for name, value in feed.items()})
    precision = "bf16" if runtime == "openvino bf16" else "f32"
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": precision}
    return core.compile_model(graph, "CPU", settings).create_infer_request().infer


def time_peer(runtime, model, inputs, threads):
    """What `onnxkit bench` does: two runs to warm up, and then the timed ones."""
    feed, times = dict(np.load(inputs)), []
    try:
        run = load_peer(runtime, model, feed, int(threads))
    except RuntimeError:
        return print(json.dumps({"median_ms": np.nan}))
    for _ in range(2 + RUNS):
        start = time.perf_counter()
        run(feed)
        times.append(1e3 * (time.perf_counter() - start))
    print(json.dumps({"median_ms": statistics.median(times[2:])}))


def measure(runtime, model, inputs, threads):
    """Median milliseconds, and the process's peak memory in MiB."""
    command = [sys.executable, __file__, "--peer", runtime, model, inputs, threads]
    if runtime in OUR_FLAGS:
        command = [
            os.environ["ONNXKIT"],
            "bench",
            model,
            "--input",
            inputs,
            "--threads",
            threads,
            "--json",
        ]
        command += ["--runs", RUNS, *OUR_FLAGS[runtime]]
    launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
    *_, result, kibibytes = subprocess.check_output(launch, text=True).splitlines()
    return json.loads(result)["median_ms"], int(kibibytes) / 1024


def race(runtimes, folder, feed, threads):
    with tempfile.NamedTemporaryFile(suffix=".npz") as inputs:
        np.savez(inputs.name, **feed)
        rounds = [
            [measure(r, folder / "model.onnx", inputs.name, threads) for r in runtimes]
            for _ in range(ROUNDS)
        ]
    return np.median(rounds, axis=0).T


def feed_of(folder):
    tensors = map(onnx.load_tensor, sorted(folder.glob("test_data_set_0/input_*.pb")))
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}


def row(*cells, heading=False):
    print(
        "| " + " | ".join(map(str, cells)) + " |" + heading * ("\n|" + " --- |" * len(cells)),
        flush=True,
    )


def ratios(values):
    """A dash stands for a model that the peer refuses."""
    return ["-" if np.isnan(value) else f"{value:.2f}" for value in values]


def compare_speed(folders, runtimes, feed_for=feed_of):
    """The first of the runtimes against the others."""
    if not folders:
        return
    ours, *others = (TITLES[runtime] for runtime in runtimes)
    columns = [f"{ours}, ms", *(f"÷ {other}" for other in others), "Peak MiB, in that order"]
    row("Model", "Threads", *columns, heading=True)
    all_ratios = []
    for folder in folders:
        for threads in (1, 2):
            times, memory = race(runtimes, folder, feed_for(folder), threads)
            all_ratios.append(times[0] / times[1:])
            peaks = ", ".join(
                "-" if np.isnan(ms) else f"{peak:.0f}"
                for ms, peak in zip(times, memory, strict=True)
            )
            row(folder.name, threads, f"{times[0]:.1f}", *ratios(all_ratios[-1]), peaks)
    row("Geometric mean", "", "", *ratios(np.exp(np.nanmean(np.log(all_ratios), 0))), "")
    print()


def larger_feed_of(folder):
    axis, size = LARGER[folder.name]
    return {name: x.take(range(size), axis, mode="wrap") for name, x in feed_of(folder).items()}


def main(zoo, peak_program, *names):
    import onnxruntime
    import operators
    import photos

    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    peak = subprocess.check_output([peak_program], text=True).strip()
    print(f"{processor[1] if processor else 'This processor'}, at most {peak} GFLOP/s per core;")
    openvino = importlib.metadata.version("openvino")
    print(f"ONNX Runtime {onnxruntime.__version__}, OpenVINO {openvino}.\n")
    folders = [Path(zoo, name) for name in names] or sorted(Path(zoo).iterdir())
    floats = [folder for folder in folders if (folder / "test_data_set_0/output_0.pb").exists()]
    compare_speed(floats, ["onnxkit", "openblas", "onnxruntime", "openvino"])
    compare_speed([f for f in folders if f not in floats], ["onnxkit", "onnxruntime", "openvino"])
    if "avx512_bf16" in Path("/proc/cpuinfo").read_text():
        compare_speed(floats, ["onnxkit bf16", "onnxkit", "openvino bf16"])
    print("At batch 16, or 500 tokens:\n")
    larger = [folder for folder in floats if folder.name in LARGER]
    compare_speed(larger, ["onnxkit", "onnxruntime", "openvino"], larger_feed_of)
    if Path(zoo, "mobilenet_v2") in folders:
        photos.main(f"{zoo}/mobilenet_v2/model.onnx")
    if not names:
        print()
        operators.main()


if __name__ == "__main__":
    time_peer(*sys.argv[2:]) if sys.argv[1] == "--peer" else main(*sys.argv[1:])
