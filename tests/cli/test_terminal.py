"""What a person at a terminal sees."""

import os
import pty
import re
import subprocess
import termios
from contextlib import suppress
from pathlib import Path

import pytest
from support import DIGITS, ONNXKIT, onnxkit, refusal, report

SHARE = Path(ONNXKIT).parents[1] / "apps/onnxkit/share"
ESCAPES = re.compile(r"\x1b\[[\d;]*m")


def on_terminal(columns, *words, **variables):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    shown = b""
    with subprocess.Popen([ONNXKIT, *map(str, words)], stdout=theirs, env=variables):
        os.close(theirs)
        with suppress(OSError):
            while part := os.read(ours, 4096):
                shown += part
    os.close(ours)
    return shown.decode()


@pytest.mark.parametrize("columns", [40, 80])
def test_tables_fit_the_width_and_have_colour(columns):
    words = ["inspect", DIGITS, "--nodes", "--tensors", "--weights"]
    coloured = on_terminal(columns, *words)
    plain = on_terminal(columns, *words, NO_COLOR="1")
    assert coloured != plain == ESCAPES.sub("", coloured)
    assert max(map(len, plain.splitlines())) == columns
    assert not set(onnxkit(*words).stdout) & {"…", "\x1b"}


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        (["insepct", DIGITS], "inspect"),
        (["run", DIGITS, "--inptu", "x.npy"], "--input"),
        (["simplify", DIGITS, "--ouput=x.onnx"], "--output"),
        (["run", "--backend", "referense"], "reference"),
    ],
)
def test_a_mistyped_word_gets_a_guess(words, meant):
    assert f"did you mean '{meant}'?" in onnxkit(*words, status=2).stderr


def test_a_mistyped_node_or_input_gets_a_guess():
    assert "did you mean '/conv1/Conv'?" in refusal("dot", DIGITS, "--around", "/conv1/Cnov")
    assert "did you mean 'image'?" in refusal("run", DIGITS, "-i", "imgae=x.npy")


def test_bench_tells_the_sizes_that_its_rates_are_for():
    timed = report("bench", DIGITS, "--runs", 3, "--profile")
    flops = report("inspect", DIGITS, "--dim", f"batch={timed['sizes']['batch']}")["flops"]
    assert timed["gflops"] * timed["median_ms"] == pytest.approx(flops / 1e6)
    assert sum(row["gflops"] * row["ms"] for row in timed["nodes"]) == pytest.approx(flops / 1e6)


def in_bash(line):
    words = line.split()
    return f"""source {SHARE}/bash-completion/completions/onnxkit
        COMP_WORDS=({line}) COMP_CWORD={len(words) - 1}
        _onnxkit onnxkit {words[-1]} {words[-2]}
        echo ${{COMPREPLY[@]}}"""


def in_fish(line):
    return f"source {SHARE}/fish/vendor_completions.d/onnxkit.fish; complete -C '{line}' | cut -f1"


def in_zsh(line):
    """Its completion runs only in the line editor, so a second shell is typed into."""
    Path(".zshrc").write_text(f"""fpath=({SHARE}/zsh/site-functions $fpath)
        autoload compinit && compinit -u -D
        tell() {{ zle complete-word; print -r -- "${{${{(z)BUFFER}}[-1]}}" >word; exit }}
        zle -N tell && bindkey '^T' tell""")
    return f"""zmodload zsh/zpty && zpty inner ZDOTDIR=$PWD zsh -d -i
        zpty -w -n inner $'{line}\\x14'
        while zpty -r inner shown; do :; done; cat word"""


@pytest.mark.parametrize("script", [in_bash, in_fish, in_zsh])
def test_shells_complete_commands_flags_and_choices(script):
    shell = script.__name__.removeprefix("in_")
    for line, word in {
        "onnxkit ins": "inspect",
        "onnxkit run --fi": "--find-nan",
        "onnxkit convert --weights b": "bf16",
    }.items():
        variables = os.environ | {"HOME": os.getcwd(), "TERM": "xterm"}
        command = [shell, "-c", script(line)]
        assert subprocess.check_output(command, text=True, env=variables, timeout=60).split() == [
            word
        ]
