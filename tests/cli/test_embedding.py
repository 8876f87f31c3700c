"""The installation, and programs that are built against it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from PIL import Image
from private_cases import CASES as PRIVATE_CASES
from support import DIGITS, ONNXKIT, ROOT, SEVEN, onnxkit, refusal

REGRESSIONS = ROOT / "tests/cases/regressions"
BACKEND = Path(onnx.__file__).parent / "backend/test/data"
CASES = [
    REGRESSIONS / name
    for name in (
        "if_branches_capture_noop_results",
        "initializer_overridden_by_input",
        "max_variadic_unknown_dims_broadcast",
        "names_are_not_c_identifiers",
        "pad_runtime_pads_and_value",
        "split_uneven_num_outputs",
    )
]
CASES += [BACKEND / "node/test_loop11", BACKEND / "pytorch-converted/test_Conv2d_groups"]


def call(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved, to show that it can be."""
    folder, build = tmp_path_factory.mktemp("install"), Path(ONNXKIT).parents[1]
    call("cmake", "--install", build, "--prefix", folder / "first")
    call(sys.executable, ROOT / "tools/bundle.py", build, folder / "first")
    return (folder / "first").rename(folder / "moved")


def build_project(source, prefix):
    flags = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror"]
    call("cmake", "-S", source, "-B", "build", "-G", "Ninja", *flags)
    call("cmake", "--build", "build")


def test_the_installation_needs_nothing_else(prefix):
    program = prefix / "bin/onnxkit"
    call(program, "convert", DIGITS, "-o", "m.okm", env={})
    call(program, "run", "m.okm", "--input", SEVEN, "--backend", "openblas", env={})
    Image.open(SEVEN.with_suffix(".png")).save("seven.jpg", exif=Image.Exif().tobytes())
    call(program, "run", "m.okm", "--input", "seven.jpg", "-o", "y.png", env={})
    call(program, "run", "m.okm", "--input", SEVEN, "--rate", 8000, "-o", "y.wav", env={})
    assert sys.prefix not in call("ldd", program, env={"PATH": os.defpath})
    assert "libprotobuf" in (prefix / "share/doc/onnxkit/third-party/INDEX").read_text()
    assert "\\-\\-find\\-nan" in (prefix / "share/man/man1/onnxkit-run.1").read_text()


def test_the_c_example_is_c99(prefix):
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", f"-I{prefix}/include"]
    link = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lonnxkit"]
    call("gcc", *flags, ROOT / "examples/c/main.c", *link, "-o", "zeros")
    assert call("./zeros", DIGITS) == "probabilities: [1,10]\n"


def test_the_installation_suits_glibc_2_28_and_is_small(prefix):
    files = [path for path in prefix.rglob("*") if path.is_file() and not path.is_symlink()]
    binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    versions = re.findall(r"GLIBC_2\.(\d+)", call("objdump", "-p", *binaries))
    assert max(map(int, versions)) <= 28
    assert sum(path.stat().st_size for path in files) < 85 << 20


@pytest.mark.parametrize(
    ("example", "command"), [("embed", ["build/embed", DIGITS]), ("generated", ["build/classify"])]
)
def test_the_examples_build_and_run(prefix, example, command):
    build_project(ROOT / "examples" / example, prefix)
    assert call(*command) == "This is a 1\n"


def test_pkg_config_is_enough(prefix):
    flags = call("pkg-config", "--cflags", "--libs", prefix / "lib/pkgconfig/onnxkit.pc").split()
    call(os.environ.get("CXX", "c++"), "-std=c++20", ROOT / "examples/embed/main.cpp", *flags)
    assert call("./a.out", DIGITS) == "This is a 1\n"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_generated_code_gives_the_expected_outputs(prefix, case):
    onnxkit("codegen", case / "model.onnx", "-o", "source")
    build_project("source", prefix)
    for data in case.glob("test_data_set_*"):
        call("build/run", "out", *sorted(data.glob("input_*.pb")))
        for file in data.glob("output_*.pb"):
            actual, expected = (
                numpy_helper.to_array(onnx.load_tensor(f)) for f in (f"out/{file.name}", file)
            )
            np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-7, strict=True)


def test_generated_code_has_private_operators(prefix):
    names = ["Attention-widths", "FusedConv-Clip", "GatherBlockQuantized-4_shifted"]
    names += ["SkipLayerNormalization-sum", "SimplifiedLayerNormalization-plain"]
    cases = [PRIVATE_CASES[name] for name in names]
    model, *others = (
        onnx.compose.add_prefix(case.model(14), f"m{i}_") for i, case in enumerate(cases)
    )
    for other in others:
        model.graph.MergeFrom(other.graph)
    onnx.save(model, "model.onnx")
    np.savez(
        "inputs.npz", **{f"m{i}_{k}": v for i, c in enumerate(cases) for k, v in c.feed.items()}
    )
    onnxkit("codegen", "model.onnx", "-o", "source")
    build_project("source", prefix)
    call("build/run", "out", "inputs.npz")
    outputs = (onnx.load_tensor(f"out/output_{i}.pb") for i in range(len(model.graph.output)))
    for case in cases:
        case.check([numpy_helper.to_array(next(outputs)) for y in case.results if y is not None])


@pytest.mark.parametrize(
    ("name", "model"), [("digits", DIGITS), ("branches", CASES[0] / "model.onnx")]
)
def test_the_source_is_as_in_the_snapshot(name, model):
    onnxkit("codegen", model, "-o", ".", "--name", name)
    snapshot = ROOT / f"tests/cases/snapshots/{name}.cpp"
    if "ONNXKIT_UPDATE" in os.environ:
        shutil.copy(f"{name}.cpp", snapshot)
    assert Path(f"{name}.cpp").read_text() == snapshot.read_text()


def test_an_edit_changes_the_model_and_is_not_overwritten(prefix):
    onnxkit("codegen", DIGITS, "-o", "source")
    onnxkit("codegen", DIGITS, "-o", "source")
    file = Path("source/digits.cpp")
    file.write_text(file.read_text().replace("g.Softmax", "g.Hardmax"))
    assert "has been edited" in refusal("codegen", DIGITS, "-o", "source")
    build_project("source", prefix)
    call("build/run", "out", SEVEN)
    assert numpy_helper.to_array(onnx.load_tensor("out/output_0.pb")).tolist() == [
        np.eye(10)[7].tolist()
    ]
    onnxkit("codegen", DIGITS, "-o", "source", "--force")
    assert "Hardmax" not in file.read_text()
