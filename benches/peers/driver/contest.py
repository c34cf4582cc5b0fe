"""Starts the contestants, checks their results, and times them in turns."""

import json
import math
import os
import signal
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

import models
import numpy as np
import pretrained
from rows import OPS, Row

OURS, FLOOR = "shapewise", "roofline"
RUST = ["ndarray", "nalgebra", "glam", "candle", "rten", "gemm", "faer"]
SLOW = ["burn", "dfdx"]
PYTHON = ["numpy", "torch", "jax", "ort"]
THREAD_VARIABLES = [
    "PEERS_THREADS",
    "SHAPEWISE_THREADS",
    "RAYON_NUM_THREADS",
    "RTEN_NUM_THREADS",
    "MATMUL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
]
TURN_SECONDS = 0.012


class Contestant:
    """A process that is held to its cores, and stopped between turns so that it cannot spin."""

    def __init__(self, name: str, threads: int, programs: Path, flags: list[str]) -> None:
        if name in PYTHON:
            command = [sys.executable, Path(__file__).with_name("python_peers.py"), name]
        else:
            command = {OURS: [programs / "ours", *flags], FLOOR: [programs / "roofline"]}.get(
                name, [programs / "rivals", name]
            )
        # These two would hold OpenBLAS to the kernels of another CPU.
        env = {key: value for key, value in os.environ.items() if key not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
        env |= dict.fromkeys(THREAD_VARIABLES, str(threads)) | {"JAX_PLATFORMS": "cpu"}
        cores = sorted(os.sched_getaffinity(0))[:threads]
        self.name = name
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=env,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )

    def ask(self, **request: Any) -> Any:
        self.process.send_signal(signal.SIGCONT)
        print(json.dumps(request), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            sys.exit(f"{self.name} stopped on {request}")
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(answer)

    def runs_per_turn(self) -> int:
        runs = 1
        while (seconds := self.ask(time=runs)) < TURN_SECONDS / 8:
            runs *= 8
        return math.ceil(runs * TURN_SECONDS / seconds)

    def peak_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(status.split("VmHWM:")[1].split()[0])

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def write_case(row: Row, folder: Path) -> tuple[dict[str, Any], np.ndarray]:
    """The request for the contestants, and the right answer, computed in f64."""
    rng, dtype = np.random.default_rng(0), np.float64 if row.double else np.float32
    buffers = [rng.standard_normal(row.skip + math.prod(shape), dtype) for shape in row.shapes]
    inputs = [buffer[row.skip :].reshape(shape) for buffer, shape in zip(buffers, row.shapes)]
    OPS[row.op].adjust(inputs)
    for nth, buffer in enumerate(buffers):
        buffer.tofile(folder / f"input{nth}")
    answer = np.asarray(OPS[row.op].answer(*(x.astype(np.float64) for x in inputs)))
    models.write(row, inputs, answer, folder / "model.onnx")
    if row.group == "models":
        pretrained.write(row.op, inputs, folder)
    case = {"op": row.op, "double": row.double, "shapes": row.shapes, "skip": row.skip, "group": row.group}
    return case | {"folder": str(folder), "cost": row.cost()}, answer.ravel()


def check(name: str, row: Row, folder: Path, answer: np.ndarray) -> None:
    """Some peers add up a long sum in one f32 and cancel in their variance, so they get more room."""
    result = np.fromfile(folder / "result")
    tolerance = 1e-11 if row.double else 1e-4 if name == OURS else 3e-2
    scale = max(1, np.abs(answer).max(), math.sqrt(math.prod(row.shapes[0]) / answer.size))
    if row.op == "gpt2_bf16":
        tolerance = 3e-2
    if row.op.startswith("train"):
        tolerance, scale = 1e-3, answer[0]
    if result.shape != answer.shape or not np.abs(result - answer).max() <= tolerance * scale:
        sys.exit(f"{name} gives a wrong result for {row.label}")


def time_row(row: Row, teams: dict[int, list[Contestant]], folder: Path, rounds: int) -> dict[int, dict[str, float]]:
    """For each number of threads, the median seconds of each contestant that has the op."""
    case, answer = write_case(row, folder)
    times, has_floor = {}, row.group not in ("training", "models") or any(case["cost"].values())
    for threads, team in teams.items():
        if threads > 1 and row.group in ("inline", "small"):
            continue
        runs = {}
        for contestant in team:
            if (contestant.name != FLOOR or has_floor) and contestant.ask(prepare=case):
                if contestant.name != FLOOR:
                    check(contestant.name, row, folder, answer)
                runs[contestant] = contestant.runs_per_turn()
        turns = {contestant: [] for contestant in runs}
        for _ in range(rounds):
            for contestant, count in runs.items():
                # A peer that takes many turns for one run is not close, and needs no fine figure.
                if sum(turns[contestant]) < 10 * rounds * TURN_SECONDS or len(turns[contestant]) < 3:
                    turns[contestant].append(contestant.ask(time=count))
        times[threads] = {each.name: statistics.median(turns[each]) / runs[each] for each in runs}
    return times
