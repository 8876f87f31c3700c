"""Tables, typed values and text in; tables out."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import ROOT, identity, onnxkit, peak_kilobytes, refusal, report, result, save_model

NUMBERS = np.float32([[1.5, -2], [1234.25, 4]])
TWO_INPUTS = """g (string[n,1] town, float[n,1] floor_area) => (string[n,1] t, float[n,1] a)
    { t = Identity(town) a = Identity(floor_area) }"""
CLASSIFIER = """g (float[n,2] x) => (string[n] label, seq(map(string, float)) p) {
    label, scores = ai.onnx.ml.LinearClassifier <coefficients = [1.0, 0.0, 0.0, 1.0],
        intercepts = [0.0, 0.0], classlabels_strings = ["=cat", "dog"]> (x)
    p = ai.onnx.ml.ZipMap <classlabels_strings = ["=cat", "dog"]> (scores) }"""


def table(text):
    Path("rows.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return "rows.csv"


def rows_out(*flags):
    onnxkit("run", "-i", "rows.csv", "-o", "out.csv", *flags)
    with open("out.csv", newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.5,-2\n1234.25,4\n",
        "1.5,-2\n1234.25,4",
        "\ufeffa;b\r\n1,5;-2\r\n1.234,25;4\r\n;\r\n",
        "1,5;-2,0\n1234,25;4,0\n",
        "a\tb\r1.5\t-2\r1,234.25\t4\r",
        '"a","b"\n"1,5","-2"\n"1234,25","4"\n',
        ",a,b\n0,1.5,-2\n1,1234.25,4\n",
        ",0,1\n0,1.5,-2\n1,1234.25,4\n",
        "0,1\n1.5,-2.0\n1234.25,4.0\n",
        "ID,a,b\n7,1.5,-2\n8,1234.25,4\n",
        '"a","b"\n"1",1.5,-2\n"2",1234.25,4\n',
        "Flats, in 2024, by size\n\na,b\n\n1.5,-2\n,\n1234.25,4\n\n",
        "Flats;\nsep=;\na;b\n1.5;-2\n1234.25;4\n",
        "Flats\n1.5,-2\n1234.25,4\n",
        "a, b,\n +1.5 , -2,\n1.23425e3, 4,\n",
        "# a b\n1.5   -2\n1234.25 4\n",
        "a|b\n1.5|-2\n1234.25|4\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(text):
    np.testing.assert_array_equal(result(identity("float[n,2]"), "-i", table(text)), NUMBERS)


@pytest.mark.parametrize(
    "text",
    [
        'town,floor_area\nKöln,1.5\n"Bath, ""UK""",2\n',
        'Town\n\nid;Floor Area;notes;TOWN\n1;1,5;"a\nb";Köln\n2;2;;Bath, "UK"\n',
    ],
)
def test_a_header_binds_columns_by_name(text):
    save_model(TWO_INPUTS)
    table(text)
    assert rows_out() == [["t", "a"], ["Köln", "1.5"], ['Bath, "UK"', "2"]]


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("float[n,1]", "x\n1,5\n2\n", [[1.5], [2]]),
        ("float[n]", "other,X\n9,1\n9,2\n", [1, 2]),
        ("float[3]", "1,2,3\n", [1, 2, 3]),
        ("float[1,2]", "1,2\n3,4\n5,6\n", [[1, 2], [3, 4], [5, 6]]),
        ("float[n,1,2,2]", "1,2,3,4\n", [[[[1, 2], [3, 4]]]]),
        ("float[b,t,2]", "1,2\n3,4\n", [[[1, 2], [3, 4]]]),
        ("float[1,t]", "1\n2\n", [[1, 2]]),
        ("float[n,2]", "x_1,y,x_0\n1,9,2\n", [[2, 1]]),
        ("int64[n,2]", "9007199254740993,3.0\n", [[9007199254740993, 3]]),
        ("bool[n,2]", "TRUE,0\n", [[True, False]]),
        ("string[n]", "x\nyes, please\nno, thanks\n", ["yes, please", "no, thanks"]),
    ],
)
def test_the_input_gives_the_shape_and_the_type(kind, text, expected):
    assert result(identity(kind), "-i", table(text)).tolist() == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n\n3,x\n", "row 4, column 2 (b): 'x' is not a number"),
        ("1,x\n3,4\n", "row 1, column 2: 'x' is not a number"),
        ("a,b\n1,\n", "row 2, column 2 (b): the value is missing"),
        ("a,b\n1,2\n1,2\n3", "row 4 has 1 column"),
        ("a,b\n1,2\n1,2\n3,4,5\n", "row 4 has 3 columns"),
        ('a,b\n1,2\n3,"4', "row 3, column 2: a quote is never closed"),
        ("a\tb\n1,234\t2\n", "ambiguous"),
        ("a;b\n1,5;2.5\n", "another decimal mark"),
        ("a,b\n1e60,2\n", "does not fit float32"),
        ("a,b,c\n1,2,3\n", "3 columns ('a', 'b', 'c')"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_place(text, cause):
    message = refusal("run", identity("float[n,2]"), "-i", table(text), "-o", "out.csv")
    assert "rows.csv" in message and cause in message
    assert not Path("out.csv").exists()


def test_a_missing_column_or_another_encoding_is_named():
    save_model(TWO_INPUTS)
    assert "did you mean 'twon'" in refusal("run", "-i", table("twon,floor_area\na,1\n"))
    assert "no header" in refusal("run", "-i", table("a,1\n"))
    assert "not UTF-8" in refusal("run", "-i", table(b"town,floor_area\nK\xf6ln,1\n"))


def test_a_gap_is_nan_for_a_model_that_looks_for_one():
    save_model("g (float[n,2] x) => (bool[n,2] y) { y = IsNaN(x) }")
    assert result("model.onnx", "-i", table("a,b\n1,\nNA,2\n")).tolist() == [[0, 1], [1, 0]]


def test_labels_and_probabilities_print_and_go_to_a_table():
    model = save_model(CLASSIFIER)
    model.opset_import.add(domain="ai.onnx.ml", version=1)
    onnx.save(model, "model.onnx")
    table("3,1\n0,2\n")
    assert rows_out() == [["label", "p_=cat", "p_dog"], ["'=cat", "3", "1"], ["dog", "0", "2"]]
    assert rows_out("--top", 1)[2] == ["dog", "dog", "1", "2"]
    lines = onnxkit("run", "-i", "rows.csv").stdout.splitlines()
    assert [line.split() for line in lines[-3:-1]] == [["row", "=cat", "dog"], ["0", "3", "1"]]
    assert report("run", "-i", "rows.csv")["outputs"][0]["values"] == ["=cat", "dog"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y = Softmax(x)", lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True)),
        ("y = Softmax<axis=0>(x)", lambda x: np.exp(x) / np.exp(x).sum(0)),
        ("m = ReduceMax(x, zero) y = Sub(x, m)", lambda x: x - x.max(0)),
        ("s = Shape(x) f = Cast<to=1>(s) y = Div(x, f)", lambda x: x / x.shape),
        ("y = CumSum(x, axis)", lambda x: x.cumsum(0)),
    ],
)
def test_a_long_table_is_split_only_where_that_gives_the_same(body, expected):
    save_model(f"g (float[n,2] x) => (y) {{ {body} }}", zero=np.int64([0]), axis=np.array(0))
    x = np.linspace(0, 1, 10000).reshape(-1, 2)
    np.savetxt("rows.csv", x, delimiter=",")
    np.testing.assert_allclose(np.float64(rows_out()[1:]), expected(x), rtol=1e-3, atol=1e-6)
    np.testing.assert_allclose(result("model.onnx", "-i", "rows.csv"), expected(x), 1e-3, 1e-6)


def test_memory_does_not_grow_with_the_rows():
    model = identity("float[n,4]")
    peaks = []
    for rows in (50_000, 500_000):
        table("1.2345678,2.2345678,3.2345678,4.2345678\n" * rows)
        peaks.append(peak_kilobytes("run", model, "-i", "rows.csv", "-o", "out.csv"))
    assert peaks[1] < peaks[0] + 4000


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("float[b,n]", "-0.5, 1,2e1", [[-0.5, 1, 20]]),
        ("int32[n,2]", "[1,2,3,4]", [[1, 2], [3, 4]]),
        ("int64", "16000", 16000),
        ("float[2,2]", "0", [[0, 0], [0, 0]]),
        ("string[1]", "a=b, c", ["a=b, c"]),
    ],
)
def test_values_can_be_typed_in(kind, values, expected):
    assert result(identity(kind), "--set", f"x={values}").tolist() == expected


def test_typed_values_must_fit():
    identity("uint8[2]")
    assert "'256' does not fit uint8" in refusal("run", "--set", "x=1,256")
    assert "3 values cannot fill" in refusal("run", "--set", "x=1,2,3")
    assert "did you mean 'x'" in refusal("run", "--set", "X=1,2")


def test_text_fills_the_inputs_that_the_model_has():
    lines = (ROOT / "tests/media/expected.jsonl").read_bytes().splitlines()
    case = next(c for c in map(json.loads, lines) if c["file"] == "bert" and c.get("text"))
    save_model("""g (int32[b,s] input_ids, int32[b,s] attention_mask, int32[b,s] position_ids)
        => (y) { y = Concat<axis=0>(input_ids, attention_mask, position_ids) }""")
    assert "--tokenizer" in refusal("run", "--text", "a")
    shutil.copy(ROOT / "tests/media/tokenizer_files/bert.json", "tokenizer.json")
    expected = [case["ids"], [1] * len(case["ids"]), list(range(len(case["ids"])))]
    assert result("model.onnx", "--text", case["text"]).tolist() == expected
    Path("a.txt").write_text(case["text"] + "\n", encoding="utf-8")
    assert result("model.onnx", "-i", "a.txt").tolist() == expected
