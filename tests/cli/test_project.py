"""The shape of the code and of the library."""

import os
import re
import subprocess
from collections import Counter
from pathlib import Path

from support import DIGITS, ONNXKIT, ROOT, SEVEN, onnxkit

LAYERS = [
    "onnxkit",
    "core",
    "annex",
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
        assert layer == "annex" or not included & {"onnx", "re2"}, file
        assert layer == "annex" or file.name == "message.cpp" or "google" not in included, file
        assert layer == "kernels" or file.name == "halves.cpp" or "hwy" not in included, file


def test_no_two_headers_define_a_type_of_one_name():
    # The linker would merge their inline members, and say nothing.
    names = Counter()
    for header in (ROOT / "lib").rglob("*.hpp"):
        text = header.read_text()
        space = re.findall(r"^namespace (\S+)", text, re.MULTILINE)
        types = re.findall(r"^(?:struct|class|enum class) (\w+) [:{]", text, re.MULTILINE)
        names.update((space[0], name) for name in types)
    assert names and [name for name, count in names.items() if count > 1] == []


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


def test_a_native_file_runs_without_the_annex():
    def loaded_by(*arguments):
        return onnxkit(*arguments, env=os.environ | {"LD_DEBUG": "files"}).stderr

    onnxkit("convert", DIGITS, "-o", "digits.okm")
    heavy = re.compile("libonnx[.]|libprotobuf|libabsl")
    assert heavy.search(loaded_by("check", "--strict", DIGITS))
    assert not heavy.search(loaded_by("run", "digits.okm", "--input", SEVEN))
