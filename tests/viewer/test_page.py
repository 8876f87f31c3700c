"""The page of `view`, opened from its file in headless Firefox."""

import os
import sys
from pathlib import Path
from urllib.parse import quote

import numpy as np
import onnx
import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from support import DIGITS, onnxkit, random, save_model


@pytest.fixture(scope="module")
def browser():
    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    options.binary_location = str(Path(sys.prefix, "bin/FirefoxApp/firefox"))
    # This Firefox needs to be told where its own environment has GTK.
    variables = os.environ | {"LD_LIBRARY_PATH": str(Path(sys.prefix, "lib"))}
    service = webdriver.FirefoxService(str(Path(sys.prefix, "bin/geckodriver")), env=variables)
    with webdriver.Firefox(options, service) as firefox:
        yield firefox


class Page:
    def __init__(self, browser, *command, node=None, status=0):
        onnxkit(*command, "-o", "page.html", status=status)
        address = Path("page.html").resolve().as_uri()
        browser.get(address if node is None else f"{address}#node={quote(node, safe='')}")
        self.browser = browser

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def text(self, selector="#details"):
        return self.all(selector)[0].text

    def press(self, *keys):
        self.all("#canvas")[0].send_keys(*keys)

    def search(self, text):
        self.all("#search")[0].clear()
        self.all("#search")[0].send_keys(text, Keys.ENTER)


def save_layers(count, scoped=True, path="model.onnx", **weights):
    nodes = " ".join(
        f"m{i} = MatMul(x{i}, w{i}) r{i} = Relu(m{i}) s{i} = Tanh(r{i}) x{i + 1} = Add(s{i}, x{i})"
        for i in range(count)
    )
    weights = {f"w{i}": random(8, 8, seed=i) for i in range(count)} | weights
    model = save_model(f"g (float[n,8] x0) => (float[n,8] x{count}) {{ {nodes} }}", **weights)
    for i, node in enumerate(model.graph.node):
        node.name = f"/net/layer.{i // 4}/{node.op_type}" if scoped else f"n{i}"
    onnx.save(model, path)


@pytest.mark.parametrize(("scoped", "name"), [(True, "/net/layer.333/Relu"), (False, "n1333")])
def test_a_large_graph_opens_small_and_a_search_leads_inside(browser, scoped, name):
    save_layers(500, scoped)
    page = Page(browser, "view", "model.onnx")
    assert 3 <= len(page.all("svg .node")) <= 150
    page.search(name)
    assert all(word in page.text() for word in (name, "Relu", "m333", "r333", "float32[n,8]"))
    assert "Relu" in page.text(".node.selected")
    assert page.browser.current_url.endswith(quote(name, safe=""))


def test_keys_and_links_follow_the_graph(browser):
    save_layers(30)
    page = Page(browser, "view", "model.onnx", node="r7")
    page.press(Keys.ARROW_DOWN)
    assert page.text("#details h1") == "Tanh"
    browser.find_element("link text", "/net/layer.7/Add").click()
    assert page.text("#details h1") == "Add"
    page.search("net/layer.9")
    boxes = len(page.all("svg .node"))
    page.press(Keys.ENTER)
    assert len(page.all("svg .node")) == boxes + 3
    page.press("o")
    assert "layer.9" in page.text("#breadcrumb")
    assert len(page.all("svg .node")) == 4


def test_zoom_and_theme(browser):
    page = Page(browser, "view", DIGITS)
    width, colour = page.all(".node")[0].rect["width"], page.all("body")[0].value_of_css_property
    light = colour("color")
    page.press("+", "t")
    assert page.all(".node")[0].rect["width"] == pytest.approx(1.25 * width, rel=0.05)
    assert colour("color") != light


def test_a_weight_is_described_and_stays_out(browser):
    weight = np.linspace(-2, 6, 1 << 20, dtype=np.float32).reshape(1024, 1024)
    save_model("g (float[1,1024] x) => (y) { [big] y = MatMul(x, w) }", w=weight)
    page = Page(browser, "view", "model.onnx", "--profile", node="big")
    assert "from -2 to 6" in page.text()
    assert "Time" in page.text()
    assert page.all("#details .histogram rect")
    assert Path("page.html").stat().st_size < 100_000


def test_a_branch_can_be_reached(browser):
    branches = """then_branch = t () => (float[2] a) { [inner] a = Exp(x) },
                  else_branch = e () => (float[2] b) { b = Neg(x) }"""
    save_model(f"g (float[2] x, bool c) => (y) {{ y = If<{branches}>(c) }}")
    assert "Exp" in Page(browser, "view", "model.onnx", node="inner").text(".node.selected")


def test_a_faulty_model_shows_its_faults(browser):
    save_model("g (float[2] x, float[3] z) => (y, u) { [odd] y = Add(x, z) [own] u = my.Magic(x) }")
    page = Page(browser, "view", "model.onnx", node="odd")
    assert "Invalid" in page.text()
    page.search("own")
    assert "cannot run" in page.text()


def test_a_difference_is_marked_with_its_error(browser):
    save_layers(3, path="a.onnx")
    save_layers(3, path="b.onnx", w1=random(8, 8, seed=99))
    page = Page(browser, "diff", "a.onnx", "b.onnx", "--run", node="m1", status=1)
    assert "changed" in page.text()
    assert "Own error" in page.text()
    page.search("m0")
    assert "changed" not in page.text()


def test_names_and_doc_strings_stay_text(browser):
    name = "</script><!-- <img id=mine src=x> {{model}} \"'&amp;\\"
    model = save_model("g (float[2] x) => (y) { y = Neg(x) }")
    model.graph.node[0].name = model.graph.node[0].doc_string = model.doc_string = name
    onnx.save(model, "model.onnx")
    page = Page(browser, "view", "model.onnx", node=name)
    assert page.text().count(name) == 2
    assert not page.all("#mine")
