"""The rows of `src/main.rs` in PyTorch. Each creates its inputs in the same order, so they are equal."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Function = Callable[..., Any]
Wrap = Callable[[Function], Function]
Row = Callable[[Wrap], Callable[[], Tensor]]

MODES: list[tuple[str, Wrap]] = [
    ("eager", lambda function: function),
    ("compiled", lambda function: torch.compile(function, dynamic=False)),
    ("compiled with graphs", lambda function: torch.compile(function, dynamic=False, mode="reduce-overhead")),
]
BF16_ROWS = {"minilm_32x128_bf16", "smollm2_token", "gpt2_step"}

# The inputs so far. Their count is the seed of the next.
inputs: list[Tensor] = []


def reset() -> None:
    inputs.clear()
    torch.compiler.reset()
    torch.cuda.empty_cache()


def make_input(sizes: list[int], scale: float = 1.0, dtype: torch.dtype = torch.float32) -> Tensor:
    bits = (torch.arange(math.prod(sizes), device="cuda") + len(inputs) * 7919) * 2654435761 & 0xFFFFFFFF
    bits = (bits >> 15 ^ bits) * 1246822519 & 0xFFFFFF
    inputs.append(((bits.float() / 8388608 - 1) * scale).to(dtype).view(sizes))
    # Otherwise a CUDA graph would copy it on each call.
    torch._dynamo.mark_static_address(inputs[-1])
    return inputs[-1]


def make_tokens(sizes: list[int], token_count: int) -> Tensor:
    return (make_input(sizes).abs() * (token_count - 1)).long()


def make_weight(input_count: int, output_count: int, dtype: torch.dtype) -> Tensor:
    return make_input([output_count, input_count], input_count**-0.5, dtype)


def make_dense(input_count: int, output_count: int, dtype: torch.dtype = torch.float32) -> Function:
    weight, bias = make_weight(input_count, output_count, dtype), make_input([output_count], 0.1, dtype)
    return lambda x: functional.linear(x, weight, bias)


def make_norm(width: int, dtype: torch.dtype) -> Function:
    weight, bias = make_input([width], 1, dtype), make_input([width], 1, dtype)
    return lambda x: functional.layer_norm(x, [width], weight, bias)


def split_heads(x: Tensor, head_count: int) -> Tensor:
    return x.view(x.shape[0], x.shape[1], head_count, -1).transpose(1, 2)


def make_block(width: int, head_count: int, is_causal: bool, dtype: torch.dtype) -> Function:
    projections = [make_dense(width, width, dtype) for _ in range(4)]
    up, down = make_dense(width, 4 * width, dtype), make_dense(4 * width, width, dtype)
    norms = [make_norm(width, dtype) for _ in range(2)]

    def forward(x: Tensor) -> Any:
        normalized = norms[0](x)
        q, k, v = [split_heads(project(normalized), head_count) for project in projections[:3]]
        heads = functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal)
        x = projections[3](heads.transpose(1, 2).flatten(2)) + x
        return down(functional.gelu(up(norms[1](x)))) + x

    return forward


def apply_all(functions: list[Function], x: Any) -> Any:
    for function in functions:
        x = function(x)
    return x


def make_transformer(token_count: int, layer_count: int, width: int, is_causal: bool, dtype: torch.dtype) -> Function:
    embedding, positions = make_weight(width, token_count, dtype), make_weight(width, 1024, dtype)
    layers = [*(make_block(width, 12, is_causal, dtype) for _ in range(layer_count)), make_norm(width, dtype)]
    return lambda tokens: apply_all(layers, functional.embedding(tokens, embedding) + positions[: tokens.shape[1]])


def prepare_training(wrap: Wrap, compute_loss: Function, data_count: int = 2) -> Callable[[], Tensor]:
    """The parameters are all inputs but the last `data_count`."""
    adam = torch.optim.Adam([each.requires_grad_() for each in inputs[:-data_count]], 1e-4, fused=True)
    compute_loss = wrap(compute_loss)

    def step() -> Tensor:
        adam.zero_grad()
        loss: Tensor = compute_loss()
        torch.autograd.backward(loss)
        adam.step()
        return loss

    return step


def prepare_perceptron(wrap: Wrap, batch: int, widths: list[int]) -> Callable[[], Tensor]:
    layers = [layer for pair in itertools.pairwise(widths) for layer in [make_dense(*pair), torch.relu]][:-1]
    x, y = make_input([batch, widths[0]]), make_input([batch, widths[-1]])
    return prepare_training(wrap, lambda: functional.mse_loss(apply_all(layers, x), y))


def prepare_transformer_step(wrap: Wrap) -> Callable[[], Tensor]:
    blocks = [make_block(128, 4, False, torch.float32) for _ in range(2)]
    x, y = make_input([8, 64, 128]), make_input([8, 64, 128])
    return prepare_training(wrap, lambda: functional.mse_loss(apply_all(blocks, x), y))


def prepare_gpt2_step(wrap: Wrap) -> Callable[[], Tensor]:
    model = make_transformer(50257, 12, 768, True, torch.bfloat16)
    embedding = inputs[0]
    tokens, labels = make_tokens([16, 1024], 50257), make_tokens([16 * 1024], 50257)
    return prepare_training(wrap, lambda: functional.cross_entropy(model(tokens).flatten(0, 1) @ embedding.T, labels))


def prepare_minilm(wrap: Wrap, sizes: list[int], dtype: torch.dtype) -> Function:
    model = make_transformer(30522, 6, 384, False, dtype)
    tokens = make_tokens(sizes, 30522)
    return wrap(lambda: model(tokens).mean(1))


def prepare_smollm2_token(wrap: Wrap) -> Function:
    dtype = torch.bfloat16
    embedding = make_weight(576, 49152, dtype)
    sizes = [(576, 576), (576, 192), (576, 192), (576, 576), (576, 1536), (576, 1536), (1536, 576)]
    layers = [
        [*(make_weight(*pair, dtype) for pair in sizes), make_input([576], 1, dtype), make_input([576], 1, dtype)]
        for _ in range(30)
    ]
    norm, token = make_input([576], 1, dtype), make_tokens([1, 1], 49152)
    caches = [[make_input([1, 3, 256, 64], 0, dtype) for _ in range(2)] for _ in layers]
    angles = 200 * 1e5 ** (-torch.arange(32, device="cuda") / 32)
    cos, sin = angles.cos().to(dtype), angles.sin().to(dtype)

    def rotate(x: Tensor) -> Tensor:
        return torch.cat([x[..., :32] * cos - x[..., 32:] * sin, x[..., 32:] * cos + x[..., :32] * sin], -1)

    def decode() -> Tensor:
        x = embedding[token]
        for (query, key, value, output, gate, up, down, *norms), (keys, values) in zip(layers, caches):
            h = functional.rms_norm(x, [576], norms[0], 1e-5)
            keys[:, :, 200:201], values[:, :, 200:201] = rotate(split_heads(h @ key.T, 3)), split_heads(h @ value.T, 3)
            q = rotate(split_heads(h @ query.T, 9))
            heads = functional.scaled_dot_product_attention(q, keys[:, :, :201], values[:, :, :201], enable_gqa=True)
            x = heads.transpose(1, 2).flatten(2) @ output.T + x
            h = functional.rms_norm(x, [576], norms[1], 1e-5)
            x = (functional.silu(h @ gate.T) * (h @ up.T)) @ down.T + x
        return functional.rms_norm(x, [576], norm, 1e-5) @ embedding.T

    return wrap(decode)


def prepare_resnet(wrap: Wrap, batch: int) -> Function:
    def make_conv(input_count: int, output_count: int, width: int, stride: int) -> Function:
        weight = make_input([output_count, input_count, width, width], (6 / input_count / width**2) ** 0.5)
        scale, shift = make_input([output_count]), make_input([output_count])
        mean, variance = torch.zeros_like(scale), torch.ones_like(scale)
        return lambda x: functional.batch_norm(
            functional.conv2d(x, weight, None, stride, width // 2), mean, variance, scale, shift, eps=1e-12
        )

    def make_residual_block(input_count: int, output_count: int) -> Function:
        stride = output_count // input_count
        first, second = make_conv(input_count, output_count, 3, stride), make_conv(output_count, output_count, 3, 1)
        shortcut: Function = make_conv(input_count, output_count, 1, 2) if stride > 1 else lambda x: x
        return lambda x: (second(first(x).relu()) + shortcut(x)).relu()

    layers = [make_conv(3, 64, 7, 2), torch.relu, lambda x: functional.max_pool2d(x, 3, 2, 1)]
    layers += [make_residual_block(*pair) for pair in itertools.pairwise([64, 64, 64, 128, 128, 256, 256, 512, 512])]
    head, images = make_dense(512, 1000), make_input([batch, 3, 224, 224])
    return wrap(lambda: head(apply_all(layers, images).mean((2, 3))))


def prepare_rk4(wrap: Wrap) -> Function:
    """A compiled call takes 10 steps, as 100 take minutes to compile."""

    def advance(angle: Tensor, velocity: Tensor) -> list[Tensor]:
        for _ in range(10):
            slopes = [(velocity, -angle.sin())]
            for step in [5e-4, 5e-4, 1e-3]:
                slopes.append((velocity + slopes[-1][1] * step, -(angle + slopes[-1][0] * step).sin()))
            angle, velocity = [x + (a + (b + c) * 2 + d) * (1e-3 / 6) for x, a, b, c, d in zip([angle, velocity], *slopes)]
        return [angle, velocity]

    start, wrapped = [make_input([1024]), make_input([1024])], wrap(advance)
    return lambda: apply_all([lambda state: [x.clone() for x in wrapped(*state)]] * 1000, start)[0]


def make_small(count: int) -> Tensor:
    return make_input([count, 3, 3]).add_(torch.eye(3, device="cuda") * 4)


def make_row(function: Function, *makers: Callable[[], Tensor]) -> Row:
    def prepare(wrap: Wrap) -> Function:
        arguments = [make() for make in makers]
        return wrap(lambda: function(*arguments))

    return prepare


def make_grid() -> Tensor:
    return make_input([8192, 8192])


ROWS: dict[str, Row] = {
    "adam_tiny": lambda wrap: prepare_perceptron(wrap, 32, [8, 32, 32, 4]),
    "adam_mnist": lambda wrap: prepare_perceptron(wrap, 64, [784, 256, 10]),
    "transformer_step": prepare_transformer_step,
    "minilm_1x16": lambda wrap: prepare_minilm(wrap, [1, 16], torch.float32),
    "smollm2_token": prepare_smollm2_token,
    "rk4": prepare_rk4,
    "small_products": make_row(torch.matmul, *[lambda: make_small(4_000_000)] * 2),
    "small_inverses": make_row(lambda a: torch.linalg.inv_ex(a)[0], lambda: make_small(1_000_000)),
    "small_solves": make_row(
        lambda a, b: torch.linalg.solve_ex(a, b)[0], lambda: make_small(1_000_000), lambda: make_input([1_000_000, 3, 1])
    ),
    "fused": make_row(lambda a, b, c: (a * b + c).tanh() * 0.5, make_grid, make_grid, make_grid),
    "add_transposed": make_row(lambda a, b: a + b.T, make_grid, make_grid),
    "sum_axis_0": make_row(lambda a: a.sum(0), make_grid),
    "sum_axis_1": make_row(lambda a: a.sum(1), make_grid),
    "softmax": make_row(lambda a: a.softmax(1), make_grid),
    "layer_norm": make_row(lambda a, w: functional.layer_norm(a, [8192], w, w), make_grid, lambda: make_input([8192])),
    "jacobi": make_row(lambda a: (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:]) * 0.25, make_grid),
    "minilm_32x128": lambda wrap: prepare_minilm(wrap, [32, 128], torch.float32),
    "minilm_32x128_bf16": lambda wrap: prepare_minilm(wrap, [32, 128], torch.bfloat16),
    "resnet18_1": lambda wrap: prepare_resnet(wrap, 1),
    "resnet18_64": lambda wrap: prepare_resnet(wrap, 64),
    "gpt2_step": prepare_gpt2_step,
}
