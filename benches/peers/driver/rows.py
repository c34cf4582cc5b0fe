"""The rows: their sizes, their right answers, and the least work that each takes."""

import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pretrained
import training
from scipy import special

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Row:
    group: str
    name: str
    op: str
    sizes: Shape
    double: bool = False
    variant: str = "listed"
    # Each input starts this many elements into its buffer.
    skip: int = 0

    @property
    def shapes(self) -> list[Shape]:
        return OPS[self.op].shapes(*self.sizes)

    @property
    def label(self) -> str:
        sizes = "x".join(map(str, self.sizes))
        return f"{self.name}{' f64' * self.double} [{sizes}]{' unaligned' * bool(self.skip)}"

    def cost(self) -> dict[str, int | bool]:
        """What the floor does."""
        op, elements = OPS[self.op], max(map(math.prod, self.shapes))
        cost = {"flops": 0, "passes": 0, "reads": 0, "writes": False, "bytes": 0}
        if self.op.startswith("gpt2"):
            size = pretrained.GPT2_WEIGHTS * (2 if "bf16" in self.op else 4) + 4 * pretrained.GPT2_CACHE * self.sizes[0]
            return cost | {"passes": 1, "reads": 1, "bytes": size}
        if self.group == "models":
            return cost | {"flops": op.flops(*self.sizes) if op.flops else 0}
        if self.group in ("inline", "small", "training"):
            return cost
        if op.flops and op.flops(*self.sizes) > 8 * elements:
            return cost | {"flops": op.flops(*self.sizes)}
        streams = {"passes": op.passes, "reads": op.reads, "writes": op.writes}
        return cost | streams | {"bytes": elements * (8 if self.double else 4)}


@dataclass(frozen=True)
class Op:
    shapes: Callable[..., list[Shape]]
    answer: Callable[..., np.ndarray]
    # The large inputs, and whether the result is as large.
    reads: int = 1
    writes: bool = True
    passes: int = 1
    flops: Callable[..., int] | None = None
    # Changes the random inputs in place.
    adjust: Callable[[list[np.ndarray]], None] = lambda _: None


def same(count: int) -> Callable[..., list[Shape]]:
    return lambda *sizes: [sizes] * count


def layer_norm(x: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * weight + bias


def convolve(x: np.ndarray, weight: np.ndarray) -> np.ndarray:
    pad = weight.shape[-1] // 2
    padded = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, weight.shape[2:], (2, 3))
    return np.einsum("nchwij,fcij->nfhw", windows, weight, optimize=True)


def kalman(*inputs: np.ndarray) -> np.ndarray:
    f, q, h, r, x, p, z = inputs
    x, p = f @ x, f @ p @ f.T + q
    gain = p @ h.T @ np.linalg.inv(h @ p @ h.T + r)
    return np.append(x + gain @ (z - h @ x), (np.eye(4) - gain @ h) @ p)


def product_flops(*sizes: int) -> int:
    return 2 * math.prod(sizes)


def convolution(side: int) -> Op:
    return Op(
        lambda n, c, f, h, w: [(n, c, h, w), (f, c, side, side)],
        convolve,
        flops=lambda *sizes: product_flops(side, side, *sizes),
    )


def product(shapes: Callable[..., list[Shape]], answer: Callable[..., np.ndarray] = np.matmul) -> Op:
    return Op(shapes, answer, writes=False, flops=product_flops)


def trained(op: str, shapes: Callable[..., list[Shape]]) -> Op:
    return Op(shapes, lambda *inputs: training.torch_steps(op, list(inputs))[0].numpy(), adjust=training.scale)


def inferred(op: str, shapes: Callable[..., list[Shape]], **others: Any) -> Op:
    return Op(shapes, lambda *inputs: pretrained.torch_run(op, list(inputs))[0], **others)


def minilm_flops(batch: int, seq: int) -> int:
    return 2 * 6 * batch * seq * 384 * (12 * 384 + 2 * seq)


OPS = {
    "add": Op(same(2), np.add, reads=2),
    "add_row": Op(lambda m, n: [(m, n), (n,)], np.add),
    "add_column": Op(lambda m, n: [(m, n), (m, 1)], np.add),
    "add_transposed": Op(lambda m, n: [(m, n), (n, m)], lambda a, b: a + b.T, reads=2),
    "exp": Op(same(1), np.exp),
    "tanh": Op(same(1), np.tanh),
    "gelu": Op(same(1), lambda x: x * special.ndtr(x)),
    "fused": Op(same(3), lambda a, b, c: np.tanh(a * b + c) * 0.5, reads=3),
    "sum": Op(same(1), np.sum, writes=False),
    "sum_0": Op(same(1), lambda x: x.sum(0), writes=False),
    "sum_1": Op(same(1), lambda x: x.sum(1), writes=False),
    "max_1": Op(same(1), lambda x: x.max(1), writes=False),
    "argmax_1": Op(same(1), lambda x: x.argmax(1), writes=False),
    "sum_0_2": Op(same(1), lambda x: x.sum((0, 2)), writes=False),
    "softmax": Op(same(1), lambda x: special.softmax(x, -1)),
    "layer_norm": Op(lambda m, n: [(m, n), (n,), (n,)], layer_norm),
    "transpose": Op(same(1), np.transpose),
    "channels_last": Op(same(1), lambda x: x.transpose(0, 2, 3, 1)),
    "matmul": product(lambda m, k, n: [(m, k), (k, n)]),
    "matmul_transposed": product(lambda m, k, n: [(m, k), (n, k)], lambda a, b: a @ b.T),
    "matvec": product(lambda m, k: [(m, k), (k,)]),
    "batched": Op(lambda b, m, k, n: [(b, m, k), (b, k, n)], np.matmul, 2, flops=product_flops),
    "conv3": convolution(3),
    "conv1": convolution(1),
    "chain": Op(same(2), lambda a, b: (a + b) * a - b, reads=2, passes=3),
    "inline_add": Op(same(2), np.add),
    "inline_matmul": Op(same(2), np.matmul),
    "inline_softmax": Op(same(1), special.softmax),
    "kalman": Op(lambda n, m: [(n, n), (n, n), (m, n), (m, m), (n,), (n, n), (m,)], kalman),
    "small_add": Op(same(2), np.add),
    "small_view": Op(same(1), np.transpose),
    "small_borrow": Op(same(1), np.transpose),
    "small_write": Op(same(1), lambda _: np.array(7.0)),
    "squared_error": Op(same(2), lambda a, b: np.mean((a - b) ** 2), reads=2, writes=False),
    "dense": product(lambda m, k, n: [(m, k), (n, k), (n,)], lambda a, b, c: np.maximum(a @ b.T + c, 0)),
    "train_mlp": trained("train_mlp", training.mlp_shapes),
    "train_cnn": trained("train_cnn", training.cnn_shapes),
    "train_transformer": trained("train_transformer", training.transformer_shapes),
    "plan_transformer": Op(training.transformer_shapes, training.transformer_output, adjust=training.scale),
    "minilm": inferred("minilm", same(1), adjust=pretrained.to_tokens, flops=minilm_flops),
    "minilm_stream": inferred("minilm", pretrained.stream_shapes, adjust=pretrained.to_tokens),
    "gpt2": inferred("gpt2", lambda place: [(1, place)], adjust=pretrained.to_tokens),
    "gpt2_bf16": inferred("gpt2", lambda place: [(1, place)], adjust=pretrained.to_tokens),
    "resnet": inferred("resnet", lambda n, side: [(n, 3, side, side)], flops=lambda n, side: n * side**2 * 72_300),
    "encoder": inferred("encoder", training.transformer_shapes, adjust=training.scale),
    "convnet": inferred("convnet", pretrained.convnet_shapes, adjust=training.scale),
}

SQUARE = (1024, 1024)
PRODUCTS = [
    ("matmul", "matmul", (64, 64, 64)),
    ("matmul", "matmul", (256, 256, 256)),
    ("matmul", "matmul", (1024, 1024, 1024)),
    ("matmul", "matmul", (128, 384, 1536)),
    ("matmul by a transpose", "matmul_transposed", (128, 384, 1536)),
    ("vector by matrix", "matmul", (1, 768, 3072)),
    ("matrix by vector", "matvec", (3072, 768)),
    ("batched matmul", "batched", (96, 128, 64, 128)),
]
LISTED = [
    Row("operators", "a + b", "add", SQUARE),
    Row("operators", "a + row", "add_row", SQUARE),
    Row("operators", "a + column", "add_column", SQUARE),
    Row("operators", "a + short row", "add_row", (262144, 3)),
    Row("operators", "a + transpose", "add_transposed", SQUARE),
    Row("operators", "exp", "exp", SQUARE),
    Row("operators", "tanh", "tanh", SQUARE),
    Row("operators", "gelu", "gelu", SQUARE),
    Row("operators", "fused tanh", "fused", SQUARE),
    Row("operators", "sum, all", "sum", SQUARE),
    Row("operators", "sum, axis 0", "sum_0", SQUARE),
    Row("operators", "sum, axis 1", "sum_1", SQUARE),
    Row("operators", "max, axis 1", "max_1", SQUARE),
    Row("operators", "argmax, axis 1", "argmax_1", SQUARE),
    Row("operators", "sum, axes 0 and 2", "sum_0_2", (64, 128, 128)),
    Row("operators", "softmax", "softmax", (512, 768)),
    Row("operators", "layer norm", "layer_norm", (512, 768)),
    Row("operators", "transposed copy", "transpose", SQUARE),
    Row("operators", "NCHW to NHWC", "channels_last", (8, 64, 56, 56)),
    *(Row("products", *row, double) for double in (False, True) for row in PRODUCTS),
    # Images, channels, filters, height, width.
    Row("conv", "conv 3x3", "conv3", (1, 64, 64, 56, 56)),
    Row("conv", "conv 1x1", "conv1", (1, 256, 64, 56, 56)),
    Row("tiny", "many tiny products", "batched", (100000, 3, 3, 3)),
    Row("inline", "inline add", "inline_add", (4, 4)),
    *(Row("inline", "inline matmul", "inline_matmul", (n, n)) for n in (3, 4, 6, 8, 16, 32)),
    Row("inline", "inline softmax", "inline_softmax", (10,)),
    Row("inline", "Kalman step", "kalman", (4, 2)),
    Row("small", "heap add", "small_add", (4, 4)),
    Row("small", "counted view", "small_view", (4, 4)),
    Row("small", "borrowed view", "small_borrow", (4, 4)),
    Row("small", "heap write", "small_write", (4, 4)),
    Row("memory", "64 MB result", "add", (4096, 4096)),
    Row("memory", "4 MB temporaries", "chain", SQUARE),
    Row("compiled", "compiled fused tanh", "fused", SQUARE),
    Row("compiled", "compiled chain", "chain", SQUARE),
    Row("compiled", "compiled a + transpose", "add_transposed", SQUARE),
    Row("compiled", "compiled squared error", "squared_error", SQUARE),
    Row("compiled", "compiled dense layer", "dense", (32, 384, 1536)),
    Row("compiled", "compiled small chain", "chain", (8, 8)),
    # The batch, and then the widths.
    Row("training", "Adam step", "train_mlp", (1, 8, 32, 32, 4)),
    Row("training", "Adam step", "train_mlp", (32, 8, 32, 32, 4)),
    Row("training", "Adam step", "train_mlp", (64, 784, 256, 10)),
    Row("training", "digits CNN step", "train_cnn", (32,)),
    # Layers, batch, sequence, width.
    Row("training", "transformer step", "train_transformer", (2, 8, 64, 128)),
    Row("training", "planning a transformer", "plan_transformer", (12, 8, 64, 128)),
    Row("models", "MiniLM", "minilm", (1, 16)),
    Row("models", "MiniLM", "minilm", (32, 128)),
    # So many texts, of up to so many tokens.
    Row("models", "MiniLM stream", "minilm_stream", (16, 200)),
    *(Row("models", "GPT-2 token", "gpt2", (place,)) for place in (20, 900)),
    Row("models", "GPT-2 token, bf16", "gpt2_bf16", (20,)),
    Row("models", "ResNet-18", "resnet", (1, 224)),
    Row("models", "another transformer", "encoder", (3, 2, 50, 128)),
    # The side, and then the channels.
    Row("models", "another CNN", "convnet", (40, 3, 48, 96, 160)),
]


def fresh(row: Row, seed: int) -> Iterator[Row]:
    """The row at awkward sizes. They depend on the seed and the row, and not on any filter."""
    rng = random.Random(f"{seed} {row.label}")

    def odd(size: int) -> int:
        return size if size < 4 else int(size * rng.uniform(0.65, 1.35)) | 1

    def odd_sizes() -> Shape:
        return tuple(map(odd, row.sizes))

    if row.group in ("inline", "small", "models"):
        return
    if row.group == "training":
        is_transformer = "transformer" in row.op
        yield replace(row, variant="odd", sizes=(*odd_sizes()[:3], row.sizes[3]) if is_transformer else odd_sizes())
        return
    if row.group == "tiny":
        side = rng.choice([2, 4, 5])
        yield replace(row, variant="odd", sizes=(odd(row.sizes[0]), side, side, side))
        return
    yield replace(row, variant="odd", sizes=odd_sizes())
    yield replace(row, variant="unaligned", sizes=odd_sizes(), skip=rng.choice([1, 3, 5]))
    if row.group == "operators":
        *outer, last = odd_sizes()
        inner = rng.randint(2, 7)
        yield replace(row, variant="tiny axis", sizes=(outer[0] * last // inner, *outer[1:], inner))
        first, *rest = odd_sizes()
        times = rng.uniform(12e6, 16e6) / (first * math.prod(rest))
        yield replace(row, variant="large", sizes=(int(first * times), *rest))


def tenfold(row: Row) -> Row:
    return replace(row, variant="tenfold", sizes=(10 * row.sizes[0], *row.sizes[1:]))
