"""The rows that train: their inputs, and their models in PyTorch and JAX.

The inputs are a batch, its targets, and then the parameters in PyTorch's order. The result is the loss of
the third step. After it the rate drops to nearly 0, so that no contestant drifts into subnormal numbers.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

RATE, IDLE_RATE, CHECKED_STEPS = 1e-3, 1e-12, 3
HEADS = 4
# JAX runs so many steps in one call, so that Python's dispatch is not timed.
SCANNED = 64
Shape = tuple[int, ...]


def dense(inputs: int, outputs: int) -> list[Shape]:
    return [(outputs, inputs), (outputs,)]


def mlp_shapes(batch: int, *widths: int) -> list[Shape]:
    return [(batch, widths[0]), (batch, widths[-1]), *(each for pair in pairwise(widths) for each in dense(*pair))]


def cnn_shapes(batch: int) -> list[Shape]:
    return [(batch, 1, 8, 8), (batch, 10), (16, 1, 3, 3), (16,), (32, 16, 3, 3), (32,), (32,), (32,), *dense(512, 10)]


def transformer_shapes(layers: int, batch: int, seq: int, embed: int) -> list[Shape]:
    layer = [*dense(embed, 3 * embed), *dense(embed, embed), *dense(embed, 4 * embed), *dense(4 * embed, embed)]
    return [(batch, seq, embed)] * 2 + (layer + [(embed,)] * 4) * layers


def scale(inputs: list[np.ndarray]) -> None:
    for weight in inputs[2:]:
        weight *= weight[0].size ** -0.5 if weight.ndim > 1 else 0.5


def torch_model(op: str, inputs: list[np.ndarray]) -> Any:
    import torch
    from torch import nn

    if op == "train_mlp":
        layers = [part for weight in inputs[2::2] for part in (nn.Linear(*weight.shape[::-1]), nn.ReLU())][:-1]
    elif op == "train_cnn":
        layers = [nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 32, 3, padding=1), nn.BatchNorm2d(32)]
        layers += [nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(512, 10)]
    elif op == "convnet":
        layers = [part for weight in inputs[2::2] for part in (nn.Conv2d(*weight.shape[1::-1], 3, padding=1), nn.ReLU())]
    else:
        embed, options = inputs[0].shape[-1], {"batch_first": True, "norm_first": True}
        layers = [nn.TransformerEncoderLayer(embed, HEADS, 4 * embed, 0, "gelu", **options) for _ in inputs[2::12]]
    model = nn.Sequential(*layers).to(torch.from_numpy(inputs[0]).dtype)
    for parameter, value in zip(model.parameters(), inputs[2:], strict=True):
        parameter.data.copy_(torch.from_numpy(value))
    return model


def torch_steps(op: str, inputs: list[np.ndarray]) -> tuple[Any, Callable[[], Any]]:
    """The checked loss, and a function that takes one more step."""
    import torch
    from torch.nn import functional

    torch.set_grad_enabled(True)
    model, x, y = torch_model(op, inputs), torch.tensor(inputs[0]), torch.tensor(inputs[1])
    optimizer = torch.optim.Adam(model.parameters(), RATE, fused=True)
    loss_of, y = (functional.cross_entropy, y.argmax(1)) if op == "train_cnn" else (functional.mse_loss, y)

    def step() -> Any:
        optimizer.zero_grad()
        loss = loss_of(model(x), y)
        loss.backward()
        optimizer.step()
        return loss.detach()

    losses = [step() for _ in range(CHECKED_STEPS)]
    optimizer.param_groups[0]["lr"] = IDLE_RATE
    return losses[-1], step


def transformer_output(*inputs: np.ndarray) -> np.ndarray:
    import torch

    return torch_model("plan_transformer", list(inputs))(torch.tensor(inputs[0])).detach().numpy()


def jax_steps(inputs: list[np.ndarray]) -> tuple[Any, Callable[[], Any]]:
    """The same for the MLP, but the function takes `SCANNED` steps. Weights lie as JAX's users keep them."""
    import jax
    from jax import numpy as jnp

    def loss_of(parameters: list[Any], x: Any, y: Any) -> Any:
        for nth, (weight, bias) in enumerate(zip(parameters[::2], parameters[1::2])):
            x = (jax.nn.relu(x) if nth else x) @ weight + bias
        return jnp.mean((x - y) ** 2)

    def scan(state: Any, x: Any, y: Any, rate: Any) -> Any:
        def step(state: Any, _: None) -> Any:
            parameters, means, squares, count = state
            loss, gradients = jax.value_and_grad(loss_of)(parameters, x, y)
            means = [0.9 * m + 0.1 * g for m, g in zip(means, gradients)]
            squares = [0.999 * v + 0.001 * g * g for v, g in zip(squares, gradients)]
            size, root = rate / (1 - 0.9**count), (1 - 0.999**count) ** -0.5
            parameters = [p - size * m / (jnp.sqrt(v) * root + 1e-8) for p, m, v in zip(parameters, means, squares)]
            return (parameters, means, squares, count + 1), loss

        return jax.lax.scan(step, state, length=SCANNED)

    def start() -> Any:
        parameters = [jnp.array(each.T) for each in inputs[2:]]
        return parameters, *([jnp.zeros_like(p) for p in parameters] for _ in range(2)), jnp.float32(1)

    run, x, y, state = jax.jit(scan, donate_argnums=0), jnp.array(inputs[0]), jnp.array(inputs[1]), start()

    def steps() -> Any:
        nonlocal state
        state, losses = run(state, x, y, IDLE_RATE)
        return losses.block_until_ready()

    return run(start(), x, y, RATE)[1][CHECKED_STEPS - 1], steps


def jax_planning(inputs: list[np.ndarray]) -> tuple[Any, Callable[[], Any]]:
    """The transformer's output, and a function that traces and compiles it anew."""
    import jax

    def forward(x: Any, *parameters: Any) -> Any:
        for start in range(0, len(parameters), 12):
            qkv, qkv_bias, mix, mix_bias, up, up_bias, down, down_bias, *norms = parameters[start : start + 12]
            heads = ((jax.nn.standardize(x) * norms[0] + norms[1]) @ qkv.T + qkv_bias).reshape(*x.shape[:2], 3, HEADS, -1)
            x += jax.nn.dot_product_attention(*(heads[:, :, nth] for nth in range(3))).reshape(x.shape) @ mix.T + mix_bias
            x += jax.nn.gelu((jax.nn.standardize(x) * norms[2] + norms[3]) @ up.T + up_bias, False) @ down.T + down_bias
        return x

    arguments = [inputs[0], *inputs[2:]]

    def plan() -> Any:
        return jax.jit(lambda *all: forward(*all)).lower(*arguments).compile()

    return plan()(*arguments), plan
