"""Files as people have them: tests/cases/files/manifest.tsv."""

import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, onnxkit, refusal

CORPUS = ROOT / "tests/cases/files"
with open(CORPUS / "manifest.tsv", encoding="utf-8") as manifest:
    ROWS = list(csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE))


def rows(expect):
    return [pytest.param(row, id=row["what"]) for row in ROWS if row["expect"] == expect]


@pytest.mark.parametrize("row", rows("ok"))
def test_an_ordinary_form_gives_the_clean_result(row):
    onnxkit("run", CORPUS / row["model"], "--input", CORPUS / row["input"], "-o", "y.npy")
    np.testing.assert_allclose(np.load("y.npy"), np.load(CORPUS / "y.npy"), rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize("row", rows("refuse"))
def test_a_near_miss_is_refused_with_its_cause_and_a_hint(row):
    model, given = CORPUS / row["model"], CORPUS / row["input"]
    messages = [refusal("run", model, "--input", given, "-o", "y.npy")]
    if row["input"] == "x.npy":
        messages.append(refusal("bench", model))
        messages.append(refusal("convert", model, "--strict", "-o", "m.okm"))
        messages.append(onnxkit("check", model, "--strict", status=1).stdout)
    for message in messages:
        cause = message.replace(str(model), "").replace(str(given), "")
        assert re.search(row["message"], cause, re.IGNORECASE), message
        assert "hint: " in message
    assert not list(Path().iterdir())


def test_a_model_in_the_hugging_face_cache_runs():
    source, snapshot = CORPUS / "models-ok/external-one-file", Path("snapshots/main")
    snapshot.mkdir(parents=True)
    Path("blobs").mkdir()
    for number, file in enumerate(source.iterdir()):
        shutil.copy(file, f"blobs/{number}")
        (snapshot / file.name).symlink_to(f"../../blobs/{number}")
    onnxkit("run", snapshot / "model.onnx", "--input", CORPUS / "x.npy", "-o", "y.npy")
    np.testing.assert_allclose(np.load("y.npy"), np.load(CORPUS / "y.npy"), rtol=1e-3, atol=1e-7)
