"""The rows in NumPy, PyTorch, JAX and ONNX Runtime. The argument names one.

It talks to the driver as `worker/` does.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pretrained
import training

THREADS = int(os.environ["PEERS_THREADS"])
Work = Callable[[], Any]
Ops = dict[str, Callable[..., Any]]


@dataclass
class Prepared:
    """Work whose result is already known. One call does it `times` over."""

    result: Any
    work: Work
    times: int = 1

    def __call__(self) -> Any:
        return self.result


def is_model(op: str) -> bool:
    return pretrained.family(op) in (*pretrained.NAMES, "encoder", "convnet")


def shared(xp: Any) -> Ops:
    """What the three array libraries spell alike."""
    return {
        **dict.fromkeys(["add", "add_row", "add_column"], lambda a, b: a + b),
        **dict.fromkeys(["matmul", "matvec", "batched"], lambda a, b: a @ b),
        "add_transposed": lambda a, b: a + b.T,
        "exp": xp.exp,
        "tanh": xp.tanh,
        "fused": lambda a, b, c: xp.tanh(a * b + c) * 0.5,
        "sum": lambda a: a.sum(),
        "sum_0": lambda a: a.sum(0),
        "sum_1": lambda a: a.sum(1),
        "max_1": lambda a: xp.amax(a, 1),
        "argmax_1": lambda a: a.argmax(1),
        "sum_0_2": lambda a: a.sum((0, 2)),
        "matmul_transposed": lambda a, b: a @ b.T,
        "chain": lambda a, b: (a + b) * a - b,
        "squared_error": lambda a, b: ((a - b) ** 2).mean(),
        "dense": lambda a, b, c: (a @ b.T + c).clip(0),
    }


def with_numpy(op: str, inputs: list[np.ndarray], _: Path) -> Work | None:
    from scipy import special

    def softmax(x: np.ndarray) -> np.ndarray:
        y = x - x.max(1, keepdims=True)
        np.exp(y, out=y)
        y /= y.sum(1, keepdims=True)
        return y

    def layer_norm(x: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
        y = x - x.mean(1, keepdims=True)
        y /= np.sqrt(np.einsum("ij,ij->i", y, y) / x.shape[1] + 1e-5)[:, None]
        y *= weight
        y += bias
        return y

    ops = shared(np) | {
        "gelu": lambda a: a * special.ndtr(a),
        "softmax": softmax,
        "layer_norm": layer_norm,
        "transpose": lambda a: a.T.copy(),
        "channels_last": lambda a: a.transpose(0, 2, 3, 1).copy(),
    }
    return (lambda: ops[op](*inputs)) if op in ops else None


def with_torch(op: str, inputs: list[np.ndarray], _: Path) -> Work | None:
    import torch
    from torch.nn import functional

    torch.set_num_threads(THREADS)
    if op.startswith("train"):
        return Prepared(*training.torch_steps(op, inputs))
    if is_model(op):
        return None if "bf16" in op else Prepared(*pretrained.torch_run(op, inputs))
    torch.set_grad_enabled(False)
    ops = shared(torch) | {
        "fused": lambda a, b, c: torch.addcmul(c, a, b).tanh_().mul_(0.5),
        "squared_error": functional.mse_loss,
        "dense": lambda a, b, c: functional.linear(a, b, c).relu_(),
        "gelu": functional.gelu,
        "argmax_1": lambda a: a.max(1).indices,
        "softmax": lambda a: a.softmax(1),
        "layer_norm": lambda a, weight, bias: functional.layer_norm(a, weight.shape, weight, bias),
        "transpose": lambda a: a.T.contiguous(),
        "channels_last": lambda a: a.permute(0, 2, 3, 1).contiguous(),
        "conv3": lambda x, weight: functional.conv2d(x, weight, padding=1),
        "conv1": functional.conv2d,
    }
    # An aligned input gets PyTorch's own memory.
    tensors = [torch.from_numpy(x) if x.base.size > x.size else torch.tensor(x) for x in inputs]
    return (lambda: ops[op](*tensors)) if op in ops else None


def with_jax(op: str, inputs: list[np.ndarray], _: Path) -> Work | None:
    import jax

    jax.config.update("jax_enable_x64", inputs[0].dtype == np.float64)
    if op == "train_mlp":
        return Prepared(*training.jax_steps(inputs), training.SCANNED)
    if op == "plan_transformer":
        return Prepared(*training.jax_planning(inputs))
    ops = shared(jax.numpy) | {
        "gelu": lambda a: jax.nn.gelu(a, approximate=False),
        "softmax": jax.nn.softmax,
        "layer_norm": lambda a, weight, bias: jax.nn.standardize(a) * weight + bias,
        "transpose": lambda a: a.T,
        "channels_last": lambda a: a.transpose(0, 2, 3, 1),
        **dict.fromkeys(["conv3", "conv1"], lambda x, weight: jax.lax.conv(x, weight, (1, 1), "SAME")),
    }
    if op not in ops:
        return None
    arrays, compiled = list(map(jax.numpy.array, inputs)), jax.jit(ops[op])
    return lambda: compiled(*arrays).block_until_ready()


def with_ort(op: str, inputs: list[np.ndarray], folder: Path) -> Work | None:
    import onnxruntime

    if not (folder / "model.onnx").exists():
        return None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    if is_model(op):
        return Prepared(*pretrained.ort_run(op, inputs, session))
    feed = {argument.name: x for argument, x in zip(session.get_inputs(), inputs)}
    return lambda: session.run(["y"], feed)[0]


def preload_torch() -> None:
    pretrained.preload()
    training.torch_steps("train_mlp", [np.ones(shape, np.float32) for shape in training.mlp_shapes(2, 2, 2)])


PRELOADS = {"torch": preload_torch, "ort": lambda: __import__("onnxruntime"), "jax": lambda: __import__("jax")}


def serve(prepare: Callable[[str, list[np.ndarray], Path], Work | None]) -> None:
    work, times = None, 1
    for line in sys.stdin:
        request = json.loads(line)
        if "preload" in request:
            PRELOADS.get(sys.argv[1], lambda: None)()
            print("null", flush=True)
            continue
        if case := request.get("prepare"):
            folder, dtype = Path(case["folder"]), np.float64 if case["double"] else np.float32
            buffers = [np.fromfile(folder / f"input{nth}", dtype) for nth in range(len(case["shapes"]))]
            inputs = [x[case["skip"] :].reshape(shape) for x, shape in zip(buffers, case["shapes"])]
            if work := prepare(case["op"], inputs, folder):
                np.asarray(work()).astype(np.float64).tofile(folder / "result")
            work, times = (work.work, work.times) if isinstance(work, Prepared) else (work, 1)
            print(json.dumps(work is not None), flush=True)
            continue
        calls = -(-request["time"] // times)
        for _ in range(calls // 4):
            work()
        start = time.perf_counter()
        for _ in range(calls):
            work()
        print((time.perf_counter() - start) * request["time"] / (calls * times), flush=True)


serve({"numpy": with_numpy, "torch": with_torch, "jax": with_jax, "ort": with_ort}[sys.argv[1]])
