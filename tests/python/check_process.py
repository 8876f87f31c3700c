"""onnxkit as a guest in a process, each time a new one."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest
from check_session import ENDLESS
from support import DIGITS, SEVEN, save_model


def python(program, **variables):
    command = [sys.executable, "-c", program]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=60, env=os.environ | variables
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("order", [*itertools.permutations(["onnxkit", "onnx", "onnxruntime"])])
def test_imports_come_in_any_order(order):
    program = f"""
import {", ".join(order)}, numpy
model = onnxkit.simplify(onnx.load("{DIGITS}"))
onnx.checker.check_model(model, full_check=True)
for runtime in onnxkit, onnxruntime:
    session = runtime.InferenceSession(model.SerializeToString())
    print(session.run(None, dict(image=numpy.load("{SEVEN}")))[0].argmax(), end="")"""
    assert python(program) == "77"


def test_ctrl_c_ends_a_run():
    save_model(ENDLESS)
    program = """
import onnxkit, os, signal, threading
session = onnxkit.InferenceSession("model.onnx")
threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    session.run(None, dict(x=[[0] * 3] * 2))
except KeyboardInterrupt:
    print("stopped")"""
    assert python(program) == "stopped"


def test_a_decimal_comma_changes_no_number():
    Path("ascii").write_text("CHARMAP\n<U0000>..<U007F> \\x00\nEND CHARMAP\n")
    Path("source").write_text(
        'LC_NUMERIC\ndecimal_point "<U002C>"\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    )
    # Its exit status complains of the categories that are left out.
    subprocess.run(["localedef", "-c", "-f", "./ascii", "-i", "./source", "./comma"], check=False)
    program = """
import locale, onnxkit
locale.setlocale(locale.LC_NUMERIC, "comma")
assert locale.localeconv()["decimal_point"] == ","
text = b'''<ir_version: 10, opset_import: ["": 21]> g (int64 n) => (y) <float k = {0.25}>
    { w = HannWindow(n) y = Add(w, k) }'''
print(onnxkit.InferenceSession(text).run(None, dict(n=4))[0].round(3).tolist())"""
    assert python(program, LOCPATH=os.getcwd()) == "[0.25, 0.75, 1.25, 0.75]"


def test_products_of_doubles_survive_a_limit_on_memory():
    save_model("g (double[200,200] x) => (y) { y = MatMul(x, x) }")
    program = """
import numpy, onnxkit, resource
session = onnxkit.InferenceSession("model.onnx")
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (80 << 20), resource.RLIM_INFINITY))
print(session.run(None, dict(x=numpy.ones((200, 200))))[0].min())"""
    assert python(program) == "200.0"
