#!/usr/bin/env python3
"""Trains one model in PyTorch and in shapewise, from the same weights, with each optimiser.

It compares twenty losses, the loss in evaluation mode, and the saved model and optimiser. The other half is
`tests/graph/pytorch.rs`.
"""

import copy
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn, optim
from torch.nn import functional

ROOT = Path(__file__).resolve().parents[2]
# The bias of the keys has no gradient but rounding error, which a smaller epsilon would blow up.
OPTIMIZERS: dict[str, Callable[..., optim.Optimizer]] = {
    "sgd": partial(optim.SGD, lr=0.1),
    "momentum": partial(optim.SGD, lr=0.05, momentum=0.9, weight_decay=0.01),
    "nesterov": partial(optim.SGD, lr=0.05, momentum=0.9, nesterov=True),
    "adam": partial(optim.Adam, lr=0.01, eps=1e-5, weight_decay=0.01),
    "adamw": partial(optim.AdamW, lr=0.01, eps=1e-5, betas=(0.8, 0.99)),
}


class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding, self.layer_norm, self.rms_norm = nn.Embedding(11, 8), nn.LayerNorm(8), nn.RMSNorm(8)
        self.attention, self.cross = (nn.MultiheadAttention(8, 2, batch_first=True) for _ in range(2))
        self.conv1d, self.conv2d = nn.Conv1d(8, 6, 3, padding=1), nn.Conv2d(1, 3, 3, 2, 1, bias=False)
        self.batch_norm, self.output = nn.BatchNorm2d(3), nn.Linear(36, 5)

    def forward(self, tokens: Tensor, labels: Tensor) -> Tensor:
        x = self.embedding(tokens)
        normed = self.layer_norm(x)
        x = x + self.attention(normed, normed, normed, attn_mask=torch.ones(7, 7).triu(1).bool())[0]
        x = x + self.cross(self.rms_norm(x), x, x, key_padding_mask=tokens <= 1)[0]
        x = functional.gelu(self.conv1d(x.mT))[:, None]
        logits = self.output(self.batch_norm(self.conv2d(x)).relu().flatten(1))
        targets = functional.one_hot(labels, 5).float()
        return (
            functional.cross_entropy(logits, labels)
            + functional.binary_cross_entropy_with_logits(logits, targets)
            + functional.binary_cross_entropy(logits.sigmoid(), targets)
            + functional.mse_loss(logits, targets)
        )


def check(name: str, net: Net, data: dict[str, Tensor], folder: Path) -> None:
    optimizer, losses = OPTIMIZERS[name](net.parameters()), []
    for _ in range(20):
        optimizer.zero_grad()
        losses.append(net(**data))
        losses[-1].backward()
        nn.utils.clip_grad_norm_(net.parameters(), 1.0)
        optimizer.step()
        optimizer.param_groups[0]["lr"] *= 0.95
    expected = torch.stack([*losses, net.eval()(**data)]).detach()
    state = {f"state.{key}.{part}": x for key, p in net.named_parameters() for part, x in optimizer.state[p].items()}
    close = partial(torch.testing.assert_close, rtol=1e-3, atol=1e-4, check_dtype=False)
    for way in ("apart", "whole"):
        ours = {part: load_file(folder / f"{name}-{way}-{part}") for part in ("losses", "model", "optimizer")}
        torch.testing.assert_close(ours["losses"]["losses"], expected, rtol=1e-4, atol=0)
        close(ours["model"], dict(net.state_dict()))
        close({key: ours["optimizer"][key] for key in state}, state)
        error = (ours["losses"]["losses"] / expected - 1).abs().max()
        print(f"{name}, {way}: the loss falls from {expected[0]:.3f} to {expected[19]:.3f}, within {error:.1e}")


with tempfile.TemporaryDirectory() as scratch:
    torch.manual_seed(0)
    start, batch = Net(), {"tokens": torch.randint(11, (6, 7)), "labels": torch.randint(5, (6,))}
    save_file(start.state_dict(), Path(scratch, "start"))
    save_file(batch, Path(scratch, "data"))
    command = ["cargo", "test", "--quiet", "--test", "graph", "--", "--ignored", "pytorch"]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTORCH_FOLDER": scratch}, check=True)
    for each in OPTIMIZERS:
        check(each, copy.deepcopy(start), batch, Path(scratch))
