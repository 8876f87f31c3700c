"""Pictures in and out, against Pillow."""

import json
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from support import DIGITS, SEVEN, identity, onnxkit, refusal, report, result


def photo(height=45, width=70):
    coarse = np.random.default_rng(0).integers(0, 256, (12, 16, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)


def as_pillow_reads(name):
    return np.asarray(ImageOps.exif_transpose(Image.open(name)).convert("RGB"))[None]


def pixels_of(name, *flags, kind="uint8[1,h,w,3]"):
    return result(identity(kind), "--input", name, *flags)


FORMS = [
    ("plain.jpg", "RGB", {}),
    ("PROGRESSIVE.JPEG", "RGB", {"progressive": True}),
    ("grey.jpg", "L", {}),
    ("print.jpg", "CMYK", {}),
    ("palette.png", "P", {"transparency": 3}),
    ("alpha.png", "RGBA", {}),
    ("grey with alpha.png", "LA", {}),
    ("bits.png", "1", {}),
    ("really a png.jpg", "RGB", {"format": "PNG"}),
    ("no extension", "RGB", {"format": "JPEG"}),
]


@pytest.mark.parametrize(("name", "mode", "options"), FORMS)
def test_each_form_gives_the_pixels_of_pillow(name, mode, options):
    photo().convert(mode).save(name, **options)
    np.testing.assert_array_equal(pixels_of(name), as_pillow_reads(name))


def test_sixteen_bits_give_the_same_as_eight():
    grey = np.asarray(photo().convert("L"))
    Image.fromarray(grey.astype(np.uint16) * 257).save("deep.png")
    np.testing.assert_array_equal(pixels_of("deep.png", kind="uint8[h,w]"), grey)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_is_turned_as_its_exif_says(name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    photo().save(name, exif=exif)
    np.testing.assert_array_equal(pixels_of(name), as_pillow_reads(name))


@pytest.mark.parametrize("resample", Image.Resampling)
@pytest.mark.parametrize(("height", "width"), [(16, 32), (64, 128), (45, 16)])
def test_scaling_is_that_of_pillow(resample, height, width):
    size = {"height": height, "width": width}
    Path("preprocessor_config.json").write_text(json.dumps({"size": size, "resample": resample}))
    photo().save("a.png")
    np.testing.assert_array_equal(pixels_of("a.png")[0], photo().resize((width, height), resample))


@pytest.mark.parametrize(
    ("kind", "flags", "scaled", "box"),
    [
        ("uint8[1,20,20,3]", [], (31, 20), (6, 0, 26, 20)),
        ("uint8[1,20,20,3]", ["--resize", 25], (38, 25), (9, 2, 29, 22)),
        ("uint8[1,20,20,3]", ["--resize", "23x30"], (30, 23), (5, 2, 25, 22)),
        ("uint8[1,10,40,3]", [], (40, 25), (0, 8, 40, 18)),
        ("uint8[1,9,w,3]", [], (14, 9), (0, 0, 14, 9)),
        ("uint8[1,h,w,3]", ["--resize", 18], (28, 18), (0, 0, 28, 18)),
    ],
)
def test_sizes_and_offsets_round_as_in_torchvision(kind, flags, scaled, box):
    photo().save("a.png")
    expected = photo().resize(scaled, Image.Resampling.BILINEAR).crop(box)
    np.testing.assert_array_equal(pixels_of("a.png", *flags, kind=kind)[0], expected)


def test_the_input_gives_the_layout_and_the_range():
    photo().save("a.png")
    colour, grey = np.asarray(photo()) / 255, np.asarray(photo().convert("L")) / 255
    for kind, expected in {
        "float[n,3,h,w]": colour.transpose(2, 0, 1)[None],
        "float[b,num_channels,h,w]": colour.transpose(2, 0, 1)[None],
        "float[b,h,w,channels]": colour[None],
        "double[3,h,w]": colour.transpose(2, 0, 1),
        "float[n,1,h,w]": grey[None, None],
        "float[n,45,70]": grey[None],
    }.items():
        np.testing.assert_allclose(pixels_of("a.png", kind=kind), expected, atol=1e-7, err_msg=kind)


def test_flags_go_before_the_settings_above_a_hub_folder():
    settings = {"size": {"shortest_edge": 21}, "crop_pct": 0.875, "image_mean": 0.5}
    Path("preprocessor_config.json").write_text(json.dumps(settings | {"image_std": [1, 2, 4]}))
    Path("onnx").mkdir()
    model = identity("float[1,h,w,3]").rename("onnx/model.onnx")
    photo().save("a.png")
    kept = np.asarray(photo().resize((37, 24), Image.Resampling.BILINEAR))[2:23, 8:29] / 255
    actual = result(model, "-i", "a.png")[0]
    np.testing.assert_allclose(actual, (kept - 0.5) / [1, 2, 4], atol=1e-6)
    actual = result(model, "-i", "a.png", "--normalize", "imagenet", "--mean", "-1")[0]
    np.testing.assert_allclose(actual, (kept + 1) / [0.229, 0.224, 0.225], atol=1e-6)


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_cut_off_picture_is_refused(name):
    photo().save(name)
    whole = Path(name).read_bytes()
    for length in (20, len(whole) // 2, len(whole) - 20):
        Path(name).write_bytes(whole[:length])
        message = refusal("run", identity("float[1,3,h,w]"), "-i", name)
        assert name in message and "cut off" in message


def test_a_picture_past_the_limit_is_refused():
    photo().save("a.png")
    whole = Path("a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 60000, 60000) + whole[24:29]
    Path("a.png").write_bytes(whole[:12] + header + zlib.crc32(header).to_bytes(4) + whole[33:])
    assert "limit" in refusal("run", identity("float[1,3,h,w]"), "-i", "a.png")
    photo().save("a.png")
    assert "limit" in refusal("run", "-i", "a.png", "--resize", 60000)


def test_what_does_not_fit_is_named():
    photo().save("a.png")
    photo().save("a.gif")
    assert "does not take a picture" in refusal("run", identity("float[n,784]"), "-i", "a.png")
    assert "smaller than" in refusal("run", DIGITS, "-i", "a.png", "--resize", 4)
    assert "GIF" in refusal("run", DIGITS, "-i", "a.gif")
    assert "uint8" in refusal("run", identity("uint8[1,h,w,3]"), "-i", "a.png", "--mean", 0.5)


@pytest.mark.parametrize("kind", ["float[1,3,h,w]", "uint8[h,w,3]"])
def test_a_picture_comes_out_as_it_went_in(kind):
    photo().save("a.png")
    onnxkit("run", identity(kind), "-i", "a.png", "-o", "b.png")
    np.testing.assert_array_equal(Image.open("b.png"), photo())


def test_every_command_takes_pictures():
    seven = SEVEN.with_suffix(".png")
    labels = SEVEN.with_name("labels.txt")
    best = report("run", DIGITS, "-i", seven, "--labels", labels)["outputs"][0]["top"][0][0]
    assert best["label"] == "seven"
    Path("in").mkdir()
    for height in (20, 30):
        photo(height).save(f"in/{height}.jpg")
    said = onnxkit("quantize", DIGITS, "--calibrate", "in", "--resize", 9, "-o", "q.onnx").stderr
    assert said.count("read the picture") == 1 and "cropped" in said
    assert report("diff", DIGITS, DIGITS, "--each", "in", "--resize", 9)["samples"] == 2
    assert report("convert", DIGITS, "-i", seven, "-o", "m.okm")["verified"]
    assert report("bench", DIGITS, "-i", seven, "--runs", 1)["sizes"] == {}
