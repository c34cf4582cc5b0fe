#!/usr/bin/env python3
"""Times loading files beside NumPy and the safetensors package: `python3 benches/load.py`.

Each load is a fresh process, which times itself. The files are in the page cache. It needs Linux.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PRELUDE = "import os, time, numpy as np, safetensors.numpy as st; path = os.environ['FILE']\n"
# One array, or twenty as in a model.
DATA = "x = np.random.default_rng(0).random((20, {mb} * 12_500), np.float32); parts = dict(zip('abcdefghijklmnopqrst', x))\n"
FORMATS = {
    "npy": ("np.save(path, x)", "np.load(path)"),
    "npz": ("np.savez(path, **parts)", "dict(np.load(path))"),
    "safetensors": ("st.save_file(parts, path)", "st.load_file(path)"),
}


def python(code: str) -> list[str]:
    return [sys.executable, "-c", PRELUDE + code]


def run(command: list[str], **env: str) -> tuple[float, float]:
    """The milliseconds that it prints, and its peak memory in MB."""
    child = subprocess.Popen(command, env=os.environ | env, stdout=subprocess.PIPE, text=True)
    assert child.stdout
    seconds = float(child.stdout.read())
    return 1e3 * seconds, os.wait4(child.pid, 0)[2].ru_maxrss * 1024 / 1e6


def main() -> None:
    build = ["cargo", "bench", "--bench", "load", "--no-run", "--message-format", "json"]
    built = subprocess.run(build, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    ours = [next(filter(None, (json.loads(line).get("executable") for line in built.splitlines())))]
    print("| file | MB | peer, ms | shapewise, ms | ratio | on one thread, ms | ratio | peak memory / size |")
    print("|---" * 8 + "|")
    for suffix, (save, load) in FORMATS.items():
        peer = python(f"start = time.perf_counter(); x = {load}; print(time.perf_counter() - start)")
        for mb in [50, 150, 500]:
            with tempfile.TemporaryDirectory(dir=ROOT / "target") as folder:
                path = f"{folder}/x.{suffix}"
                subprocess.run(python(DATA.format(mb=mb) + save), env=os.environ | {"FILE": path}, check=True)
                rounds = [[run(peer, FILE=path), run(ours, FILE=path), run(ours, FILE=path, SHAPEWISE_THREADS="1")] for _ in range(5)]
            theirs, default, single = (statistics.median(ms for ms, _ in runs) for runs in zip(*rounds))
            peak = max(memory for _, (_, memory), _ in rounds) / mb
            print(f"| {suffix} | {mb} | {theirs:.0f} | {default:.0f} | {theirs / default:.2f} | {single:.0f} | {theirs / single:.2f} | {peak:.2f} |")


if __name__ == "__main__":
    main()
