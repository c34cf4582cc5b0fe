"""`examples/decoder.rs` in PyTorch."""

import time

import torch
import torch.nn.functional as F
from torch import Tensor, nn

VOCAB, WIDTH, HEADS, KV_HEADS, DEPTH, INNER = 256, 128, 8, 2, 16, 256


def rotary(x: Tensor) -> Tensor:
    freq = 10000.0 ** (-torch.arange(DEPTH // 2) / (DEPTH // 2))
    angle = torch.arange(x.size(2)).outer(freq)
    cos, sin = angle.cos(), angle.sin()
    a, b = x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


def linear(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=False)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.RMSNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.q, self.o = linear(WIDTH, WIDTH), linear(WIDTH, WIDTH)
        self.k, self.v = linear(WIDTH, KV_HEADS * DEPTH), linear(WIDTH, KV_HEADS * DEPTH)
        self.gate, self.up, self.down = linear(WIDTH, INNER), linear(WIDTH, INNER), linear(INNER, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        h = self.norm1(x)
        q = self.q(h).unflatten(-1, (HEADS, DEPTH)).transpose(1, 2)
        k = self.k(h).unflatten(-1, (KV_HEADS, DEPTH)).transpose(1, 2)
        v = self.v(h).unflatten(-1, (KV_HEADS, DEPTH)).transpose(1, 2)
        y = F.scaled_dot_product_attention(rotary(q), rotary(k), v, is_causal=True, enable_gqa=True)
        x = x + self.o(y.transpose(1, 2).flatten(2))
        h = self.norm2(x)
        return x + self.down(F.silu(self.gate(h)) * self.up(h))


def setup() -> tuple[nn.Module, torch.optim.Adam]:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Embedding(VOCAB, WIDTH), Block(), Block(), nn.RMSNorm(WIDTH), linear(WIDTH, VOCAB))
    return model, torch.optim.Adam(model.parameters(), 3e-3)


def step(model: nn.Module, adam: torch.optim.Adam, x: Tensor, y: Tensor) -> float:
    loss = F.cross_entropy(model(x).flatten(0, 1), y.flatten())
    adam.zero_grad()
    loss.backward()
    adam.step()
    return loss.item()


tokens = torch.arange(8 * 64).view(8, 64) * 7 % 256
following = (tokens + 7) % 256
# The first step loads parts of PyTorch, which is not timed.
step(*setup(), tokens, following)
state, start = setup(), time.perf_counter()
losses = [step(*state, tokens, following) for _ in range(20)]
print(f"loss {losses[-1]:.2f} in {time.perf_counter() - start:.4f} s")
