"""Each operator at a size that real models give it, by a name that starts with the operator's."""

from dataclasses import dataclass

import numpy as np
import onnx
import onnx.parser

RNG = np.random.default_rng(1)
FLAT, IMAGE, CUBE = (1024, 1024), (1, 64, 112, 112), (64, 128, 128)
CASES = {}


@dataclass
class Fixed:
    """An input that the model holds."""

    value: np.ndarray


@dataclass
class Case:
    nodes: list
    inputs: tuple
    outputs: int
    opset: int
    ml_opset: int = 3


def one_node(op, *inputs, outputs=1, opset=None, **attributes):
    versions = [s for s in onnx.defs.get_all_schemas_with_history() if s.name == op]
    domain = versions[0].domain if versions else ""
    # ONNX Runtime lacks kernels for some of the newest versions.
    first = opset or min(s.since_version for s in versions)
    given = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    results = [f"y{i}" for i in range(outputs)]
    node = onnx.helper.make_node(op, given, results, domain=domain, **attributes)
    opsets = (21, max(first, 3)) if domain else (opset or max(first, 21), 3)
    return Case([node], inputs, outputs, *opsets)


def case(name, *inputs, **settings):
    CASES[name] = one_node(name.split()[0], *inputs, **settings)


def program(name, text, *inputs):
    """For operators that cannot stand alone. The text makes y0 from x0, x1 and so on."""
    nodes = onnx.parser.parse_graph(f"g () => () {{ {text} }}").node
    CASES[name] = Case(list(nodes), inputs, 1, 21)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


def below(high, *shape, dtype=np.int64):
    return RNG.integers(0, high, shape).astype(dtype)


def weight(*shape):
    return Fixed(normal(*shape) / np.float32(np.sqrt(shape[-1])))


def ints(*values):
    return Fixed(np.int64(values))


def floats(*values):
    return Fixed(np.float32(values))


def words(count, kinds):
    return np.array([f"word{n}" for n in below(kinds, count)], object)


def boxes(count, extent):
    corners = RNG.random((count, 2), np.float32) * extent
    return np.hstack([corners, corners + 2 + RNG.random((count, 2), np.float32) * extent / 6])


X, Y, PICTURE, BLOCK = normal(*FLAT), normal(*FLAT), normal(*IMAGE), normal(*CUBE)
SHARES, COUNTS = RNG.random(FLAT, np.float32), below(100, *FLAT) + 1
TYPED = {
    "": X,
    " f64": np.float64(X),
    " f16": np.float16(X),
    " i32": np.int32(COUNTS),
    " i64": COUNTS,
}
BYTES, TRUTHS = below(256, *FLAT, dtype=np.uint8), X > 0


def typed(*suffixes):
    return [(suffix, TYPED[suffix]) for suffix in suffixes or TYPED]


def elementwise():
    names = """Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish
        IsInf IsNaN LeakyRelu Mish Neg Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh
        Softplus Softsign Swish Tan Tanh ThresholdedRelu"""
    for op in names.split():
        case(op, X)
    for op in ["Acos", "Asin", "Atanh", "Log", "Sqrt"]:
        case(op, SHARES)
    case("Acosh", SHARES + 1)
    for op in ["Exp", "Log", "Sqrt", "Sigmoid", "Tanh", "Sin"]:
        case(f"{op} f64", np.float64(SHARES))
    for op in ["Abs", "Neg", "Sign"]:
        case(f"{op} i64", COUNTS)
    for suffix, x in typed():
        for op in ["Add", "Mul", "Div", "Max", "Equal", "Less"]:
            case(op + suffix, x, x[::-1].copy())
        case(f"Where{suffix}", TRUTHS, x, x[::-1].copy())
        case(f"Clip{suffix}", x, Fixed(x[0, 0] - 1), Fixed(x[0, 0] + 1))
    for op in ["Sub", "Min", "Greater", "GreaterOrEqual", "LessOrEqual", "PRelu"]:
        case(op, X, Y)
    case("Add i64 to rows", COUNTS, COUNTS[0])
    case("Less than a number", X, Fixed(np.float32(0)))
    case("Where masks", TRUTHS[:128, :128], BLOCK, Fixed(np.float32(-1e9)))
    case("Sum", X, Y, SHARES)
    case("Mean", X, Y, SHARES)
    case("Pow", SHARES, Y)
    case("Pow by a number", SHARES, Fixed(np.float32(2.2)))
    case("Mod", COUNTS, COUNTS[::-1].copy())
    case("Mod f32", X, Y, fmod=1)
    for op in ["And", "Or", "Xor"]:
        case(op, TRUTHS, Y > 0)
        case(f"Bitwise{op}", BYTES, BYTES[::-1].copy())
    case("Not", TRUTHS)
    case("BitwiseNot", BYTES)
    case("BitShift", BYTES, BYTES % 8, direction="LEFT")


def conversions():
    pairs = [
        (X, "i4"),
        (X, "i8"),
        (X, "f2"),
        (X, "f8"),
        (X, "?"),
        (SHARES * 255, "u1"),
        (BYTES, "f4"),
    ]
    pairs += [(TYPED[" f16"], "f4"), (TYPED[" f64"], "f4"), (COUNTS, "f4"), (COUNTS, "i4")]
    for x, to in [*pairs, (TRUTHS, "f4"), (TRUTHS, "i8")]:
        code = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(to))
        case(f"Cast {x.dtype} to {np.dtype(to)}", x, to=code)
    case("CastLike", X, Fixed(np.int32(0)))
    case("BitCast", X, to=6)
    scale, zero = Fixed(np.float32(0.05)), Fixed(np.uint8(128))
    case("QuantizeLinear", X, scale, zero)
    case("DequantizeLinear", BYTES, scale, zero)
    case("DynamicQuantizeLinear", X, outputs=3)
    codes, nought = Fixed(below(60, 1024, 256, dtype=np.int8)), Fixed(np.int8(0))
    case("MatMulInteger", BYTES[:256], codes)
    case(
        "QLinearMatMul", BYTES[:256], scale, zero, codes, scale, nought, Fixed(np.float32(9)), zero
    )
    image, filters = (
        below(256, 1, 64, 56, 56, dtype=np.uint8),
        Fixed(below(60, 64, 64, 3, 3, dtype=np.int8)),
    )
    case("ConvInteger", image, Fixed(np.uint8(filters.value)))
    case("QLinearConv", image, scale, zero, filters, scale, nought, Fixed(np.float32(9)), zero)


def reductions():
    for op in ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]:
        x = np.abs(BLOCK) if op == "LogSum" else 1 + BLOCK / 99 if op == "Prod" else BLOCK
        for place, axes in {"rows": [2], "columns": [1], "both ends": [0, 2]}.items():
            case(f"Reduce{op} of {place}", x, ints(*axes))
    for suffix, x in typed(" f64", " i32", " i64"):
        for op in ["ReduceSum", "ReduceMax"]:
            case(op + suffix, x, ints(1))
    for op in ["ArgMax", "ArgMin"]:
        case(op, X, axis=1)
        case(f"{op} of channels", PICTURE, axis=1)
    for op in ["Softmax", "LogSoftmax", "Hardmax", "LpNormalization"]:
        case(op, X)
        case(f"{op} of channels", PICTURE, axis=1)
    for op in ["CumSum", "CumProd"]:
        case(op, 1 + X / 99, Fixed(np.int64(1)))
    case("CumSum i64 of columns", COUNTS, Fixed(np.int64(0)))
    case("TopK", normal(8, 50000), ints(50), outputs=2)
    case("TopK of many rows", X, ints(5), outputs=2)
    case("Unique", below(5000, 100000), outputs=4)
    case("NonZero", TRUTHS)
    case("Det", normal(2000, 8, 8))
    case("SoftmaxCrossEntropyLoss", X, below(1024, 1024))
    case("NegativeLogLikelihoodLoss", PICTURE, below(64, 1, 112, 112))


def layers():
    channels = [Fixed(np.abs(normal(64))) for _ in range(4)]
    case("BatchNormalization", PICTURE, *channels)
    case("InstanceNormalization", PICTURE, *channels[:2])
    case("GroupNormalization", PICTURE, *channels[:2], num_groups=8)
    case("LayerNormalization", X, weight(1024), weight(1024))
    case("RMSNormalization", X, weight(1024))
    case("MeanVarianceNormalization", PICTURE)
    case("LRN", PICTURE, size=5)
    case("Dropout", X)
    case("MatMul", X[:256], weight(1024, 1024))
    case("MatMul of heads", BLOCK[:12], BLOCK[12:24])
    case("MatMul f64", np.float64(X[:256]), np.float64(Y[:, :256]))
    case("MatMul i64", COUNTS[:128, :256], COUNTS[:256, :128])
    case("Gemm", X[:256], weight(1024, 1024), weight(1024), transB=1)
    case("Einsum", BLOCK[:12], BLOCK[12:24], equation="bqd,bkd->bqk")
    case("Conv", PICTURE, weight(64, 64, 3, 3), pads=[1] * 4)
    case("Conv 1D", normal(1, 256, 2000), weight(256, 256, 5))
    case("Conv 3D", normal(1, 32, 16, 32, 32), weight(32, 32, 3, 3, 3), pads=[1] * 6)
    case(
        "Conv dilated",
        normal(1, 256, 33, 33),
        weight(256, 256, 3, 3),
        pads=[24] * 4,
        dilations=[24, 24],
    )
    case(
        "Conv depthwise 3D",
        normal(1, 64, 8, 28, 28),
        weight(64, 1, 3, 3, 3),
        group=64,
        pads=[1] * 6,
    )
    case("Conv with a multiplier", PICTURE, weight(128, 1, 3, 3), group=64, pads=[1] * 4)
    case("Conv of one channel", normal(1, 1, 480, 640), weight(1, 1, 5, 5))
    case("Conv by given filters", normal(1, 64, 56, 56), normal(64, 64, 3, 3))
    case("ConvTranspose", normal(1, 64, 56, 56), weight(64, 32, 4, 4), strides=[2, 2])
    case("DeformConv", normal(1, 64, 56, 56), weight(64, 64, 3, 3), normal(1, 18, 54, 54))
    for op in ["MaxPool", "AveragePool", "LpPool"]:
        case(op, PICTURE, kernel_shape=[3, 3], strides=[2, 2])
        case(f"{op} of one channel", normal(1, 1, 480, 640), kernel_shape=[7, 7], pads=[3] * 4)
        case(f"Global{op}", PICTURE)
    case("MaxPool with indices", PICTURE, kernel_shape=[2, 2], strides=[2, 2], outputs=2)
    places = np.arange(64 * 56 * 56).reshape(1, 64, 56, 56) * 4
    case("MaxUnpool", normal(1, 64, 56, 56), places, kernel_shape=[2, 2], strides=[2, 2])
    for op, gates in {"RNN": 1, "GRU": 3, "LSTM": 4}.items():
        weights = [weight(1, gates * 256, 256) for _ in range(2)]
        case(op, normal(200, 1, 256), *weights, hidden_size=256)
    case("Attention", *(normal(1, 12, 256, 64) for _ in range(3)), is_causal=1)
    case("RotaryEmbedding", normal(1, 12, 512, 64), normal(1, 512, 32), normal(1, 512, 32))


def movement():
    for suffix, x in [("", PICTURE), (" u8", np.uint8(PICTURE > 0))]:
        case(f"Transpose{suffix}", x, perm=[0, 2, 3, 1])
        case(f"Concat{suffix}", x, x, axis=1)
    case("Concat of pairs", X[..., None], Y[..., None], axis=2)
    case("Split", X, axis=1, num_outputs=4, outputs=4)
    case("Slice", PICTURE, ints(0, 1), ints(112, 112), ints(2, 3), ints(2, 2))
    for mode in ["constant", "reflect", "edge"]:
        case(f"Pad {mode}", PICTURE, ints(0, 0, 2, 2, 0, 0, 2, 2), mode=mode)
    case("CenterCropPad", PICTURE, ints(1, 64, 100, 120))
    case("Tile", X[:256, :256], ints(4, 4))
    case("Expand", X[:, :1], ints(1024, 1024))
    case("Trilu", BLOCK)
    case("EyeLike", X)
    case("ConstantOfShape", np.int64(FLAT))
    case("Range", np.int64(0), np.int64(1 << 20), np.int64(1))
    case("OneHot", below(1000, 1000), Fixed(np.int64(1000)), floats(0, 1))
    case("DepthToSpace", PICTURE, blocksize=2, mode="CRD")
    case("SpaceToDepth", PICTURE, blocksize=2)
    case("Col2Im", normal(1, 288, 64 * 64), ints(64, 64), ints(3, 3), pads=[1] * 4)
    case("Gather", weight(30000, 384), below(30000, 2048))
    case("Gather of columns", X, below(1024, 512), axis=1)
    case("GatherElements", X, below(1024, *FLAT), axis=1)
    case("GatherND", X, below(1024, 200000, 2))
    case("ScatterElements", X, np.argsort(Y, 1)[:, :512], Y[:, :512], axis=1)
    case("ScatterElements adding", X, below(1024, *FLAT), Y, reduction="add")
    case("ScatterND", X, RNG.permutation(1024)[:512, None], Y[:512])
    case("TensorScatter", normal(1, 8, 2048, 64), normal(1, 8, 1, 64), np.int64([77]))
    case("Compress", X, TRUTHS[0], axis=1)
    case("ReverseSequence", BLOCK, below(64, 128) + 1)
    case("SplitToSequence", X, axis=0)


def sampling():
    for mode in ["nearest", "linear", "cubic"]:
        case(f"Resize {mode}", normal(1, 32, 64, 64), None, floats(1, 1, 2, 2), mode=mode)
        case(
            f"GridSample {mode}", normal(1, 8, 128, 128), np.tanh(normal(1, 128, 128, 2)), mode=mode
        )
    photo = normal(1, 3, 1080, 1920)
    case("Resize down", photo, None, None, ints(1, 3, 224, 224), mode="linear")
    case("Resize antialiased", photo, None, None, ints(1, 3, 224, 224), mode="linear", antialias=1)
    case("Resize u8", below(256, 1, 3, 480, 640, dtype=np.uint8), None, floats(1, 1, 2, 2))
    case("GridSample 3D", normal(1, 4, 32, 32, 32), np.tanh(normal(1, 32, 32, 32, 3)))
    case("AffineGrid", normal(4, 2, 3), ints(4, 3, 256, 256))
    features, regions = normal(1, 256, 50, 50), boxes(100, 40)
    case("RoiAlign", features, regions, below(1, 100), output_height=7, output_width=7)
    case("MaxRoiPool", features, np.pad(regions, [(0, 0), (1, 0)]), pooled_shape=[7, 7])
    scores = RNG.random((1, 20, 8400), np.float32)
    case("NonMaxSuppression", boxes(8400, 600)[None], scores, ints(100), floats(0.5), floats(0.25))


def signals():
    case("DFT", normal(256, 1024, 1))
    case("DFT of 400", normal(1000, 400, 1), onesided=1)
    case("STFT", normal(1, 160000, 1), Fixed(np.int64(160)), Fixed(np.float32(np.hanning(400))))
    for op in ["HannWindow", "HammingWindow", "BlackmanWindow"]:
        case(op, np.int64(4096))
    case("MelWeightMatrix", *map(np.int64, (80, 400, 16000)), np.float32(0), np.float32(8000))
    for op in ["RandomNormal", "RandomUniform"]:
        case(op, shape=FLAT)
        case(f"{op}Like", X)
    case("Bernoulli", SHARES)
    case("Multinomial", normal(16, 50000))


def text():
    many = words(20000, 5000)
    case("StringConcat", many, many)
    case("StringSplit", many, delimiter="1", outputs=2)
    case("StringNormalizer", many, case_change_action="UPPER", stopwords=["word1"], locale="C")
    case("RegexFullMatch", many, pattern=r"\w+7")
    grams = {
        "min_gram_length": 1,
        "max_gram_length": 2,
        "max_skip_count": 0,
        "ngram_counts": [0, 5000],
    }
    pool = [
        *range(5000),
        *np.stack(np.divmod(RNG.permutation(10**6)[:20000], 1000), 1).ravel().tolist(),
    ]
    case(
        "TfIdfVectorizer",
        below(1000, 8, 500),
        mode="TF",
        ngram_indexes=range(25000),
        pool_int64s=pool,
        **grams,
    )


def forest(kind, trees, depth, targets):
    size = 2 ** (depth + 1) - 1
    tree, node = np.divmod(np.arange(trees * size), size)
    leaf = node >= size // 2
    lists = {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_featureids": below(50, len(node)),
        "nodes_values": normal(len(node)),
        "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LT"),
        "nodes_truenodeids": ~leaf * (2 * node + 1),
        "nodes_falsenodeids": ~leaf * (2 * node + 2),
        f"{kind}_treeids": tree[leaf],
        f"{kind}_nodeids": node[leaf],
        f"{kind}_ids": tree[leaf] % targets,
        f"{kind}_weights": normal(leaf.sum()),
    }
    return {name: values.tolist() for name, values in lists.items()}


def classical():
    rows, names = normal(10000, 50), [f"word{n}" for n in range(5000)]
    for suffix, x in [("", rows[:2000]), (" of one row", rows[:1])]:
        case(f"TreeEnsembleRegressor{suffix}", x, n_targets=1, **forest("target", 200, 7, 1))
        trees = forest("class", 300, 5, 3)
        case(f"TreeEnsembleClassifier{suffix}", x, outputs=2, classlabels_int64s=[0, 1, 2], **trees)
    line = {"coefficients": normal(500).tolist(), "intercepts": normal(10).tolist()}
    case("LinearRegressor", rows, targets=10, **line)
    case(
        "LinearClassifier",
        rows,
        outputs=2,
        classlabels_ints=range(10),
        post_transform="LOGISTIC",
        **line,
    )
    machine = {"kernel_type": "RBF", "kernel_params": [0.02, 0.0, 3.0], "rho": [0.1]}
    machine |= {"support_vectors": normal(25000).tolist(), "coefficients": normal(500).tolist()}
    case("SVMRegressor", rows[:1000], n_supports=500, **machine)
    case(
        "SVMClassifier",
        rows[:1000],
        outputs=2,
        vectors_per_class=[250, 250],
        classlabels_ints=[0, 1],
        **machine,
    )
    case("Scaler", rows, offset=normal(50).tolist(), scale=normal(50).tolist())
    case("Normalizer", rows, norm="L2")
    case("Binarizer", rows)
    case("Imputer", rows, imputed_value_floats=normal(50).tolist(), replaced_value_float=np.nan)
    case("ArrayFeatureExtractor", rows, ints(*range(0, 50, 2)))
    case("FeatureVectorizer", rows, rows, inputdimensions=[50, 50])
    case("OneHotEncoder", below(100, 10000), cats_int64s=range(100))
    case("LabelEncoder", words(1000, 5000), keys_strings=names, values_int64s=range(5000))
    case(
        "LabelEncoder i64",
        below(5000, 10000),
        keys_int64s=range(5000),
        values_floats=normal(5000).tolist(),
    )
    case("CategoryMapper", below(5000, 1000), cats_strings=names, cats_int64s=range(5000))
    case("ZipMap", rows[:2000, :10], classlabels_int64s=range(10))


def old_and_new():
    case("Upsample", normal(1, 32, 64, 64), floats(1, 1, 2, 2), opset=9)
    case("Scatter", X, np.argsort(Y, 1)[:, :512], Y[:, :512], axis=1, opset=9)
    for op in ["Expm1", "Log1p", "LogCumSumExp"]:
        case(op, SHARES, opset=29)
    for op in ["SwiGLU", "GeGLU"]:
        case(op, X, Y, opset=29)
    case("GroupedMatMul", normal(64, 256), weight(8, 256, 256), below(8, 64, 2), opset=29)
    case("CausalConvWithState", normal(1, 1024, 512), weight(1024, 1, 4), outputs=2)
    heads = {"q_num_heads": 4, "kv_num_heads": 4, "update_rule": "linear"}
    case("LinearAttention", *(normal(1, 128, 256) for _ in range(3)), outputs=2, **heads)
    trees, inner = 200, 127
    tree, node = np.divmod(np.arange(trees * inner), inner)
    ends = node >= inner // 2
    left = np.where(ends, tree * (inner + 1) + 2 * (node - inner // 2), tree * inner + 2 * node + 1)
    case(
        "TreeEnsemble",
        normal(2000, 50),
        n_targets=1,
        tree_roots=range(0, trees * inner, inner),
        nodes_featureids=below(50, len(node)).tolist(),
        nodes_splits=onnx.numpy_helper.from_array(normal(len(node))),
        nodes_modes=onnx.numpy_helper.from_array(np.zeros(len(node), np.uint8)),
        nodes_truenodeids=left.tolist(),
        nodes_falsenodeids=(left + 1).tolist(),
        nodes_trueleafs=np.int64(ends).tolist(),
        nodes_falseleafs=np.int64(ends).tolist(),
        leaf_targetids=[0] * (trees * (inner + 1)),
        leaf_weights=onnx.numpy_helper.from_array(normal(trees * (inner + 1))),
    )


def structure():
    for op in ["Identity", "Flatten", "Squeeze", "Shape", "Size"]:
        case(op, PICTURE)
    case("Reshape", PICTURE, ints(64, -1))
    case("Unsqueeze", PICTURE, ints(0))
    program("Constant", "c = Constant <value_float = 2.0> () y0 = Mul(x0, c)", X)
    branches = (
        "then_branch = a () => (t) { t = Neg(x1) }, else_branch = b () => (e) { e = Abs(x1) }"
    )
    program("If", f"y0 = If (x0) <{branches}>", np.array(True), X)
    body = "b (int64 i, bool go, float[1024] v) => (bool on, w) { on = Identity(go) w = Tanh(v) }"
    program("Loop", f"y0 = Loop (x0, x1, x2) <body = {body}>", np.int64(500), np.array(True), X[0])
    body = "b (float[1024] s, float[1024] v) => (t, w) { t = Add(s, v) w = Neg(t) }"
    program("Scan", f"z, y0 = Scan (x0, x1) <num_scan_inputs = 1, body = {body}>", X[0], X)
    split, join = "s = SplitToSequence(x0)", "y0 = ConcatFromSequence <axis = 0> (t)"
    for op, text in {
        "ConcatFromSequence": "t = SplitToSequence(x0)",
        "SequenceConstruct": "t = SequenceConstruct(x0, x0)",
        "SequenceEmpty": "s = SequenceEmpty() t = SequenceInsert(s, x0)",
        "SequenceInsert": f"{split} t = SequenceInsert(s, x0)",
        "SequenceErase": f"{split} t = SequenceErase(s)",
        "SequenceMap": f"{split} t = SequenceMap (s) <body = b (float[1,128,128] v) "
        "=> (float[1,128,128] w) { w = Neg(v) }>",
    }.items():
        program(op, f"{text} {join}", BLOCK)
    program("SequenceAt", f"{split} y0 = SequenceAt(s, x1)", BLOCK, np.int64(7))
    program("SequenceLength", f"{split} y0 = SequenceLength(s)", BLOCK)
    case("Optional", X)
    for op in ["OptionalGetElement", "OptionalHasElement"]:
        program(op, f"o = Optional(x0) y0 = {op}(o)", X)


for family in (
    elementwise,
    conversions,
    reductions,
    layers,
    movement,
    sampling,
    signals,
    text,
    classical,
    old_and_new,
    structure,
):
    family()
