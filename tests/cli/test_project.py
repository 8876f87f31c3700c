"""The shape of the code and of the library."""

import re
import subprocess
from pathlib import Path

from support import ONNXKIT, ROOT

LAYERS = [
    "onnxkit",
    "core",
    "graph",
    "kernels",
    "formats",
    "media",
    "ops",
    "passes",
    "lowering",
    "runtime",
    "verify",
    "quantise",
    "generate",
    "reports",
    "drawing",
    "codegen",
    "api",
]


def folders_included_by(file):
    return set(re.findall(r'^#include ["<](\w+)/', file.read_text(), re.MULTILINE))


def test_a_layer_includes_only_those_above_it():
    for file in (ROOT / "lib").rglob("*.?pp"):
        layer = file.relative_to(ROOT / "lib").parts[0].replace("include", "onnxkit")
        included = folders_included_by(file)
        assert not included & set(LAYERS[LAYERS.index(layer) + 1 :]), file
        assert layer == "formats" or not included & {"onnx", "google"}, file
        assert layer == "kernels" or file.name == "halves.cpp" or "hwy" not in included, file


def test_the_program_uses_only_public_headers():
    for file in (ROOT / "apps").rglob("*.?pp"):
        assert not folders_included_by(file) & set(LAYERS[1:]), file


def test_the_library_exports_only_what_its_headers_declare():
    library = Path(ONNXKIT).parents[1] / "lib/libonnxkit.so"
    symbols = subprocess.check_output(["nm", "-DC", "--defined-only", library], text=True)
    headers = "".join(file.read_text() for file in (ROOT / "lib/include").rglob("*.hpp"))
    functions = set(re.findall(r" T (onnxkit_\w+)$", symbols, re.MULTILINE))
    c_header = (ROOT / "lib/include/onnxkit/onnxkit.h").read_text()
    assert functions == set(re.findall(r"(onnxkit_\w+)\(", c_header))
    lines = [line for line in symbols.splitlines() if line.split()[-1] not in functions]
    names = [re.search(r"onnxkit::(\w+)", line) for line in lines]
    assert names and all(names)
    for name in {match[1] for match in names}:
        assert re.search(rf"(ONNXKIT_API [^;(]*|struct )\b{name}\b", headers), name
