"""The rows that run whole models: their files, and the models in PyTorch.

The inputs of MiniLM and GPT-2 are token ids, as floats. The two models of other sizes have random weights.
"""

import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import training

NAMES = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "gpt2": "openai-community/gpt2",
    "resnet": "timm/resnet18.a1_in1k",
}
Shape = tuple[int, ...]
# What a step of GPT-2 reads: the weights but for the places, and the cache of each token so far.
GPT2_WEIGHTS, GPT2_CACHE = 124_439_808 - 1024 * 768, 12 * 2 * 768


def family(op: str) -> str:
    return op.split("_")[0]


def to_tokens(inputs: list[np.ndarray]) -> None:
    for x in inputs:
        x[...] = np.floor(1000 + 4000 * np.abs(x))


def stream_shapes(count: int, longest: int) -> list[Shape]:
    """Texts from 5 tokens up, each of another length, in no order."""
    lengths = np.random.default_rng(0).permutation(np.geomspace(5, longest, count).round())
    return [(1, int(length)) for length in lengths]


def convnet_shapes(side: int, *channels: int) -> list[Shape]:
    layers = (each for pair in zip(channels, channels[1:]) for each in [(*pair[::-1], 3, 3), (pair[1],)])
    return [(1, channels[0], side, side), (1,), *layers]


@cache
def torch_model(name: str) -> Any:
    import timm
    import transformers

    preload()
    if name == "resnet":
        return timm.create_model(f"hf_hub:{NAMES[name]}", pretrained=True).eval()
    kind = transformers.GPT2LMHeadModel if name == "gpt2" else transformers.BertModel
    return kind.from_pretrained(NAMES[name]).eval()


def preload() -> None:
    """Imports what `torch_model` needs, so that a timed start does not."""
    import timm  # noqa: F401
    from transformers import BertModel, GPT2LMHeadModel, logging  # noqa: F401

    logging.set_verbosity_error()
    logging.disable_progress_bar()


def pooled(states: np.ndarray) -> np.ndarray:
    total = np.asarray(states).sum(1)
    return total / np.linalg.norm(total, axis=1, keepdims=True)


def torch_run(op: str, inputs: list[np.ndarray]) -> tuple[np.ndarray, Callable[[], Any]]:
    """The result, and a function that computes it again. The peers' pooling is not timed."""
    import torch

    torch.set_grad_enabled(False)
    inputs = [x.astype(np.float32) for x in inputs]
    model = torch_model(family(op)) if family(op) in NAMES else training.torch_model(op, inputs).eval()
    if family(op) == "minilm":
        texts = [torch.tensor(x).long() for x in inputs]
        return pooled(model(texts[-1]).last_hidden_state), lambda: [model(text) for text in texts]
    if family(op) == "gpt2":
        tokens = torch.tensor(inputs[0]).long()
        past = model(tokens[:, :-1], logits_to_keep=1).past_key_values

        def step() -> Any:
            logits = model(tokens[:, -1:], cache=past).logits
            past.crop(-1)
            return logits

        return step().numpy(), step
    x = torch.tensor(inputs[0])
    if x.ndim == 4:
        model, x = model.to(memory_format=torch.channels_last), x.to(memory_format=torch.channels_last)
    return model(x).numpy(), lambda: model(x)


def write_gpt2_step(tokens: Any, path: Path) -> None:
    """The step for the last token. The keys and values of the others are constants."""
    import torch
    from transformers import DynamicCache

    model = torch_model("gpt2")
    with torch.no_grad():
        layers = model(tokens[:, :-1].long(), logits_to_keep=1).past_key_values.layers
        past = [(layer.keys.contiguous(), layer.values.contiguous()) for layer in layers]

    class Step(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, tokens: Any) -> Any:
            return self.model(tokens[:, -1:].long(), cache=DynamicCache(past)).logits

    torch.onnx.export(Step().eval(), (tokens,), path, external_data=False, verbose=False)


def write(op: str, inputs: list[np.ndarray], folder: Path) -> None:
    """Puts the weights in the folder, and the model as ONNX."""
    import torch
    from huggingface_hub import hf_hub_download

    name = family(op)
    for file in ("model.safetensors", "config.json") * (name in NAMES):
        (folder / file).unlink(missing_ok=True)
        (folder / file).symlink_to(hf_hub_download(NAMES[name], file))
    if name == "minilm":
        shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), folder / "model.onnx")
    elif op == "gpt2":
        write_gpt2_step(torch.tensor(inputs[0]), folder / "model.onnx")
    elif name != "gpt2":
        model = torch_model(name) if name in NAMES else training.torch_model(op, inputs).eval()
        # With gradients on, an encoder layer is traced as its plain ops.
        with torch.enable_grad():
            torch.onnx.export(model, (torch.tensor(inputs[0]),), folder / "model.onnx", external_data=False, verbose=False)


def ort_run(op: str, inputs: list[np.ndarray], session: Any) -> tuple[np.ndarray, Callable[[], Any]]:
    if family(op) == "minilm":
        texts = (x.astype(np.int64) for x in inputs)
        feeds = [{"input_ids": x, "attention_mask": np.ones_like(x), "token_type_ids": 0 * x} for x in texts]
    else:
        feeds = [{session.get_inputs()[0].name: inputs[0]}]
    last = session.run(None, feeds[-1])[0]
    return pooled(last) if family(op) == "minilm" else last, lambda: [session.run(None, feed) for feed in feeds]
