"""Builds the wheel, installs it in a fresh environment, and runs the checks beside this file."""

import subprocess
import sys
from pathlib import Path

from support import DIGITS, ROOT


def call(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_wheel():
    wheel = ROOT / call(ROOT / "dev", "wheel").split()[-1]
    call(sys.executable, "-m", "venv", "--system-site-packages", "v")
    call("v/bin/pip", "install", "--no-deps", wheel)
    assert "probabilities" in call("v/bin/onnxkit", "inspect", DIGITS)
    assert call("v/bin/python", ROOT / "examples/python/classify.py") == "This is a 7\n"
    checks = sorted(Path(__file__).parent.glob("check_*.py"))
    call("v/bin/python", "-m", "pytest", "-q", "-p", "no:cacheprovider", *checks)
