"""Seed the fuzzers from the project's own files and run them: run.py BUILD [SECONDS [TARGET...]]"""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
from variants import variants_of

TESTS = Path(__file__).resolve().parents[1]
ONNX_DATA = Path(onnx.__file__).parent / "backend/test/data"
PATTERNS = {
    "onnx": "*.onnx*",
    "run": "*.onnx",
    "okm": "*.okm",
    "npy": "*.npy",
    "npz": "*.npz",
    "safetensors": "*.safetensors",
    "shape": "shape/*",
    "tokenizer": "tokenizer_files/*.json",
    "table": "*.[ct]sv",
    "media": "*.png",
}
TABLES = [
    'Title;\r\nTown;x\r\n"a ""b""";1,5\r\n;\r\n',
    ",0,1\n0,1.5,NA\n",
    "x_0\tx_1\n1,234\t2.5\n",
]
SHAPES = ["x:1,3,224", "x:[batch,3,8]", "z:1x2x3", "=sequence<map<int64,float32[n,2]>>"]


def tokenizer_components():
    """Each component that the tests have, on a tiny model and with its text."""
    vocabulary = {token: id for id, token in enumerate(["?", "a", "b", "ab", "<0xC3>", "<0xA9>"])}
    model = {"type": "BPE", "vocab": vocabulary, "merges": ["a b"], "unk_token": "?"}
    for line in (TESTS / "media/expected.jsonl").read_bytes().splitlines():
        if "with" in (case := json.loads(line)):
            yield json.dumps({"model": model} | case["with"]) + "\0" + case.get("text", "")


def seed(target, corpus):
    corpus.mkdir(parents=True, exist_ok=True)
    files = [*TESTS.rglob(PATTERNS[target]), *TESTS.glob(f"fuzz/findings/{target}/*")]
    if target in ("onnx", "run"):
        files += (file for file in ONNX_DATA.rglob("*.onnx") if file.stat().st_size < 3000)
    for number, file in enumerate(sorted(files)):
        shutil.copy(file, corpus / f"seed-{number}")
    for case in ONNX_DATA.glob("node/*") if target == "run" else []:
        for number, model in enumerate(variants_of(case, 4)):
            (corpus / f"{case.name}-{number}").write_bytes(model)
    for number, text in enumerate({"shape": SHAPES, "table": TABLES}.get(target, [])):
        (corpus / f"text-{number}").write_text(text)
    for number, content in enumerate(tokenizer_components() if target == "tokenizer" else []):
        (corpus / f"component-{number}").write_text(content, encoding="utf-8")


def fuzz(build, seconds, target):
    folder = build / "fuzz" / target
    seed(target, folder / "corpus")
    command = [
        build / "bin/onnxkit_fuzz",
        folder / "corpus",
        f"-max_total_time={seconds}",
        "-timeout=20",
        "-max_len=100000",
        "-print_final_stats=1",
        f"-artifact_prefix={folder}/",
    ]
    environment = os.environ | {
        "FUZZ_TARGET": target,
        # As in the asan preset. Inline code marks containers and the arenas of upb and the annex's
        # protobuf, and the prebuilt libraries reuse that memory without clearing the marks.
        "ASAN_OPTIONS": "detect_container_overflow=0:allow_user_poisoning=0",
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }
    with open(folder / "log", "w+", errors="replace") as log:
        failed = subprocess.run(command, env=environment, stderr=log).returncode != 0
        log.seek(0)
        runs = re.findall(r"number_of_executed_units: (\d+)", log.read())
    print(
        f"{target}: {''.join(runs[-1:])} runs, " + (f"see {log.name}" if failed else "no finding"),
        flush=True,
    )
    return failed


def main(build, seconds="300", *targets):
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = pool.map(lambda target: fuzz(Path(build), seconds, target), targets or PATTERNS)
        sys.exit(any(list(results)))


if __name__ == "__main__":
    main(*sys.argv[1:])
