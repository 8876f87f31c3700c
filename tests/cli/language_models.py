"""One tiny seeded transformer: in NumPy without a cache, and in the forms that exporters write."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

LAYERS, HEADS, HEAD_SIZE, WIDTH, CONTEXT = 2, 2, 16, 32, 600
# The first 256 tokens are bytes.
END, START, VOCABULARY = 256, 257, 258
PARTS = ("key", "value")


def seeded_weights():
    random = np.random.default_rng(7)
    shapes = {"words": (VOCABULARY, WIDTH), "places": (CONTEXT, WIDTH), "head": (WIDTH, VOCABULARY)}
    shapes |= {
        f"{side}.{part}.{layer}": (WIDTH, WIDTH)
        for side in ("decoder", "encoder")
        for part in ("query", *PARTS)
        for layer in range(LAYERS)
    }
    return {name: random.normal(0, 0.4, shape).astype(np.float32) for name, shape in shapes.items()}


WEIGHTS = seeded_weights()


def embedded(tokens):
    return WEIGHTS["words"][tokens] + WEIGHTS["places"][: len(tokens)]


def attended(x, source, side, layer):
    query, key, value = (
        (rows @ WEIGHTS[f"{side}.{part}.{layer}"]).reshape(-1, HEADS, HEAD_SIZE).swapaxes(0, 1)
        for rows, part in zip((x, source, source), ("query", *PARTS), strict=True)
    )
    scores = query @ key.swapaxes(1, 2)
    if side == "decoder":
        scores = np.where(np.tri(len(x), dtype=bool), scores, -np.inf)
    shares = np.exp(scores - scores.max(-1, keepdims=True))
    mixed = shares / shares.sum(-1, keepdims=True) @ value
    return x + np.tanh(mixed.swapaxes(0, 1).reshape(-1, WIDTH))


def logits_of(tokens, source=None):
    """For each position. With `source`, the decoder also attends to those tokens."""
    x = embedded(tokens).astype(np.float64)
    for layer in range(LAYERS):
        x = attended(x, x, "decoder", layer)
        if source is not None:
            x = attended(x, np.tanh(WEIGHTS["words"][source]), "encoder", layer)
    return x @ WEIGHTS["head"]


@dataclass
class Form:
    """What differs among exporters."""

    ids: int = TensorProto.INT64
    mask: int = TensorProto.INT64
    cache: int = TensorProto.FLOAT
    names: tuple = ("input_ids", "attention_mask", "position_ids")
    past: str = "past_key_values.{layer}.decoder.{part}"
    present: str = "present.{layer}.decoder.{part}"
    token_shape: tuple = ("batch", "new")
    cache_shape: tuple = ("batch", HEADS, "past", HEAD_SIZE)
    # Keys and values in one tensor.
    stacked: bool = False
    attention_operator: bool = False


class Graph:
    def __init__(self, name):
        self.name, self.nodes, self.outputs = name, [], []

    def __call__(self, op, *inputs, results=1, **attributes):
        """Adds a node. An input that is no name is a constant."""
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        outputs = [f"{self.name}_{len(self.nodes)}_{i}" for i in range(results)]
        self.nodes.append(helper.make_node(op, names, outputs, **attributes))
        return outputs[0] if results == 1 else outputs

    def constant(self, value):
        return self("Constant", value=numpy_helper.from_array(np.asarray(value)))

    def give(self, name, value, dtype=TensorProto.FLOAT, rank=4):
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, dtype, [None] * rank))

    def heads(self, x, weight):
        split = self("Reshape", self("MatMul", x, weight), [0, 0, HEADS, HEAD_SIZE])
        return self("Transpose", split, perm=[0, 2, 1, 3])

    def attend(self, query, key, value, allowed):
        scores = self("MatMul", query, self("Transpose", key, perm=[0, 1, 3, 2]))
        scores = self("Add", scores, self("Where", allowed, np.float32(0), np.float32(-1e30)))
        return self("MatMul", self("Softmax", scores), value)

    def add_heads(self, x, mixed):
        rows = self("Reshape", self("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, WIDTH])
        return self("Add", x, self("Tanh", rows))

    def proto(self, inputs=()):
        inputs = [helper.make_tensor_value_info(*given) for given in inputs]
        return helper.make_graph(self.nodes, self.name, inputs, self.outputs)


def cache_names(pattern, form, layer):
    return [pattern.format(layer=layer, part=part) for part in PARTS[: 1 if form.stacked else 2]]


def self_attention(g, x, allowed, form, layer, has_past):
    query, *new = (g.heads(x, f"decoder.{part}.{layer}") for part in ("query", *PARTS))
    past = cache_names(form.past, form, layer)
    if form.stacked:
        past = [g("Gather", past[0], i) for i in range(2)]
    if form.attention_operator:
        mixed, *present = g("Attention", query, *new, allowed, *past, scale=1.0, results=3)
    else:
        present = [g("Cast", rows, to=form.cache) for rows in new]
        if has_past:
            present = [g("Concat", *pair, axis=2) for pair in zip(past, present, strict=True)]
        mixed = g.attend(query, *(g("Cast", p, to=TensorProto.FLOAT) for p in present), allowed)
    if form.stacked:
        present = [g("Concat", *(g("Unsqueeze", p, [0]) for p in present), axis=0)]
    for name, value in zip(cache_names(form.present, form, layer), present, strict=True):
        g.give(name, value, form.cache, rank=4 + form.stacked)
    return g.add_heads(x, mixed)


def cross_attention(g, x, layer, has_past):
    """As in Optimum's exports, the branch for later tokens gives placeholders."""
    if has_past:
        projections = [f"past_key_values.{layer}.encoder.{part}" for part in PARTS]
    else:
        projections = [g.heads("encoder_hidden_states", f"encoder.{p}.{layer}") for p in PARTS]
    for part, value in zip(PARTS, projections, strict=True):
        placeholder = g.constant(np.zeros((0, HEADS, 1, HEAD_SIZE), np.float32))
        g.give(f"present.{layer}.encoder.{part}", placeholder if has_past else value)
    allowed = g("Unsqueeze", g("Equal", "encoder_attention_mask", 1), [1, 2])
    return g.add_heads(x, g.attend(g.heads(x, f"encoder.query.{layer}"), *projections, allowed))


def decoder_graph(name, form, has_past=True, is_causal=True, has_encoder=False):
    g = Graph(name)
    ids, mask, positions = form.names
    counts = g("CumSum", g("Cast", mask, to=TensorProto.INT64), 1)
    if has_encoder:
        positions = g("Sub", g("Gather", counts, [-1], axis=1), 1)
    limits = g("Unsqueeze", g("Cast", positions, to=TensorProto.INT64), [1, 3])
    allowed = g("LessOrEqual", g("Unsqueeze", counts, [1, 2]), g("Add", limits, 1))
    x = g("Add", g("Gather", "words", ids), g("Gather", "places", positions))
    for layer in range(LAYERS):
        x = self_attention(g, x, allowed if is_causal else True, form, layer, has_past)
        if has_encoder:
            x = cross_attention(g, x, layer, has_past)
    g.give("logits", g("Cast", g("MatMul", x, "head"), to=form.cache), form.cache, rank=3)
    g.outputs.insert(0, g.outputs.pop())
    return g


def decoder_inputs(form):
    ids, mask, positions = form.names
    shape = (2,) * form.stacked + form.cache_shape
    return [
        (ids, form.ids, form.token_shape),
        (mask, form.mask, (form.token_shape[0], "all")),
        (positions, form.ids, form.token_shape),
        *((n, form.cache, shape) for i in range(LAYERS) for n in cache_names(form.past, form, i)),
    ]


def model_of(graph):
    graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in WEIGHTS.items())
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)], ir_version=10)


def decoder(**differences):
    form = Form(**differences)
    return model_of(decoder_graph("g", form).proto(decoder_inputs(form)))


def merged_decoder(has_encoder=False):
    """The branch for later tokens is right for one at a time only, as one that was traced is."""
    form = Form()
    first = decoder_graph("first", form, has_past=False, has_encoder=has_encoder)
    later = decoder_graph("later", form, is_causal=False, has_encoder=has_encoder)
    g = Graph("g")
    branches = {"then_branch": later.proto(), "else_branch": first.proto()}
    g.nodes = [
        helper.make_node("If", ["use_cache_branch"], [y.name for y in first.outputs], **branches)
    ]
    g.outputs = first.outputs
    inputs = [*decoder_inputs(form), ("use_cache_branch", TensorProto.BOOL, [1])]
    if has_encoder:
        inputs = [given for given in inputs if given[0] != "position_ids"]
        inputs += [
            ("encoder_attention_mask", TensorProto.INT64, ("batch", "source")),
            ("encoder_hidden_states", TensorProto.FLOAT, ("batch", "source", WIDTH)),
        ]
        shape = ("batch", HEADS, "source", HEAD_SIZE)
        for layer in range(LAYERS):
            inputs += [(f"past_key_values.{layer}.encoder.{p}", form.cache, shape) for p in PARTS]
    return model_of(g.proto(inputs))


def encoder():
    g = Graph("g")
    g.give("last_hidden_state", g("Tanh", g("Gather", "words", "input_ids")), rank=3)
    names = ("input_ids", "attention_mask")
    return model_of(g.proto([(name, TensorProto.INT64, ("batch", "source")) for name in names]))


def tokenizer():
    """Byte-level BPE without merges, which spells the bytes that are not printable from U+0100."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    vocabulary = {chr(b): b for b in printable} | {chr(256 + i): b for i, b in enumerate(others)}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    return {
        "added_tokens": [
            {"id": token, "content": text, "special": True} | flags
            for token, text in ((END, "</s>"), (START, "<s>"))
        ],
        "pre_tokenizer": level,
        "decoder": level,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }


def export(files, folder="export"):
    """Writes models and JSON files by their names, and the tokenizer."""
    for name, content in ({"tokenizer.json": tokenizer()} | files).items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            path.write_text(json.dumps(content))
        else:
            onnx.save(content, path)
    return Path(folder)
