"""run --each, and how results are written."""

import csv
import os
import resource
import stat
from pathlib import Path

import numpy as np
import pytest
from support import identity, onnxkit, random, refusal, report, save_model


def folder(**arrays):
    Path("in").mkdir()
    for name, values in arrays.items():
        np.save(f"in/{name}", np.float32(values))
    return "in"


def test_labels_go_to_lines_json_and_a_table():
    Path("names.txt").write_text("\ufeffant\r\nbee, honey\r\n\r\n=1+1\r\n", newline="")
    flags = ["run", identity("float[1,3]"), "--each", folder(a10=[0, 2, 1], a9=[0, 1, 5])]
    flags += ["--top", 1, "--labels", "names.txt"]
    done = onnxkit(*flags)
    assert done.stdout == "a9.npy: =1+1 (5)\na10.npy: bee, honey (2)\n"
    assert done.stderr.count("added a batch axis") == 1
    second = report(*flags)["results"][1]
    assert (second["file"], second["outputs"][0]["top"][0]["label"]) == ("a10.npy", "bee, honey")
    for _ in range(2):
        onnxkit(*flags, "-o", "in/out.csv")
    with open("in/out.csv", newline="") as file:
        assert list(csv.reader(file))[1:] == [
            ["a9.npy", "'=1+1", "2", "5"],
            ["a10.npy", "bee, honey", "1", "2"],
        ]


def test_labels_come_from_the_config_and_must_be_as_many_as_the_classes():
    Path("config.json").write_text('{"id2label": {"1": "yes", "0": "no"}}')
    flags = ["run", identity("float[2]"), "--set", "x=0,1", "--top", 1]
    assert report(*flags)["outputs"][0]["top"] == [[{"index": 1, "value": 1, "label": "yes"}]]
    Path("names.txt").write_text("background\nno\nyes\n")
    assert "has 3 labels, but output 'y' has 2 values" in refusal(*flags, "--labels", "names.txt")


def test_a_file_with_a_nan_is_named_and_has_no_result():
    save_model("g (float[1] x) => (y) { y = Sqrt(x) }")
    flags = ["run", "--each", folder(bad=[-4], good=[4]), "--find-nan", "-o", "out"]
    assert "in/bad.npy: output 'y' has 1 NaN" in refusal(*flags)
    assert os.listdir("out") == ["good.npy"]
    made = report(*flags, status=1)
    assert (made["ran"], made["failed"]) == (1, 1)
    assert made["results"][0]["non_finite"][0]["node"] == "y"


def test_no_two_files_write_one_result():
    folder(**{"a": [1], "A": [2], "a.npy.npy": [3]})
    np.savez("in/a.npz", x=np.float32([4]))
    onnxkit("run", identity("float[1]"), "--each", "in", "-o", "out")
    assert sorted(np.load(file)[0] for file in Path("out").iterdir()) == [1, 2, 3, 4]
    assert len({name.lower() for name in os.listdir("out")}) == 4


def test_a_state_and_a_cache_are_carried_in_natural_order():
    save_model("""g (float[b,1] state, float[b,p] past, float[b,1] x) => (next, present)
        { d = Add(state, state) next = Add(d, x) present = Concat<axis=1>(past, x) }""")
    flags = ["run", "--each", folder(**{f"c{i}": [[i]] for i in (1, 2, 10)}), "-o", "out"]
    flags += ["--carry", "next=state", "--carry", "present=past"]
    onnxkit(*flags)
    last = np.load("out/c10.npz")
    assert (last["next"], last["present"].tolist()) == (18, [[1, 2, 10]])
    onnxkit(*flags, "--set", "state=1")
    assert np.load("out/c10.npz")["next"] == 26
    Path("in/c2.npy").write_bytes(b"")
    assert report(*flags, status=1)["ran"] == 1


def test_random_draws_repeat_whatever_the_threads():
    save_model("g (float[4] x) => (y) { y = RandomNormalLike(x) }")
    flags = ["run", "--each", folder(**{f"f{i}": random(4) for i in range(40)}), "--threads"]
    assert report(*flags, 1) == report(*flags, 4)


def test_there_may_be_more_outputs_than_open_files():
    names = [f"y{i}" for i in range(300)]
    save_model(f"g (float x) => ({','.join(names)}) {{ {' = Neg(x) '.join([*names, ''])} }}")

    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))

    onnxkit("run", "--set", "x=1", "-o", "out/", preexec_fn=few_files)
    assert [np.load(f"out/{name}.npy") for name in names] == [-1] * 300


def write_result(path, status=0):
    return onnxkit("run", identity("float"), "--set", "x=1", "-o", path, status=status)


def test_a_read_only_file_is_not_replaced():
    Path("y.npy").write_text("mine")
    Path("y.npy").chmod(0o444)
    assert "read-only" in write_result("y.npy", status=1).stderr
    assert Path("y.npy").read_text() == "mine"


def test_a_replaced_file_keeps_its_owner_and_mode():
    owner = (12, 34) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    Path("y.npy").touch(0o640)
    os.chown("y.npy", *owner)
    write_result("y.npy")
    after = os.stat("y.npy")
    assert (after.st_uid, after.st_gid, stat.S_IMODE(after.st_mode)) == (*owner, 0o640)


@pytest.mark.parametrize("target", ["new.npy", "../new.npy"])
def test_a_dangling_link_is_written_through(target):
    Path("out").mkdir()
    Path("out/y.npy").symlink_to(target)
    write_result("out/y.npy")
    assert Path("out/y.npy").is_symlink() and np.load(f"out/{target}") == 1
