#!/usr/bin/env python3
"""Exchanges files with the real Python packages: `check.py [FOLDER]`.

FOLDER holds further files, and an `expected.json` that says how each must read.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import ml_dtypes
import numpy as np
import safetensors
import safetensors.numpy

ROOT = Path(__file__).resolve().parents[2]
DTYPES = {
    "bool": np.bool_,
    **{f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ["int", "uint"] for bits in [8, 16, 32, 64]},
    **{f"f{bits}": f"float{bits}" for bits in [16, 32, 64]},
    "bf16": ml_dtypes.bfloat16,
    "Complex32": np.complex64,
    "Complex64": np.complex128,
}


def samples(without: str) -> Iterator[tuple[str, np.ndarray]]:
    """The same as `every_type_and_view` in `tests/files/samples.rs`."""
    for name, dtype in DTYPES.items():
        if name == without:
            continue
        x = (np.arange(24).reshape(2, 3, 4) * (1 - 2j if "Complex" in name else 1)).astype(dtype)
        yield f"{name}-plain", x
        yield f"{name}-permuted", x.transpose(2, 0, 1)
        yield f"{name}-flipped", x[:, ::-1]
        yield f"{name}-sliced", x[:, :, 1:3]
        yield f"{name}-broadcast", np.broadcast_to(x[1, 2], (2, 4))
        yield f"{name}-scalar", x[1, 2, 3, ...]
        yield f"{name}-empty", x[:, 1:1]


def named(without: str) -> dict[str, np.ndarray]:
    return {f'größe/"{name}': x for name, x in samples(without)}


def entry(arrays: Mapping[str, np.ndarray]) -> dict[str, object]:
    """What `inspect --json` prints for these."""

    def one(x: np.ndarray) -> dict[str, object]:
        wide = x.astype(np.complex128 if x.dtype.kind == "c" else np.float64).ravel()
        return {"dtype": x.dtype.name, "shape": list(x.shape), "data": wide.view(np.float64).tolist()}

    return {"arrays": {name: one(x) for name, x in arrays.items()}}


def cargo(*args: str, **env: str) -> str:
    done = subprocess.run(["cargo", *args], cwd=ROOT, env=os.environ | env, check=True, stdout=subprocess.PIPE, text=True)
    return done.stdout


def python_reads_ours(folder: Path) -> None:
    cargo("test", "--quiet", "--test", "files", "--", "--ignored", FOLDER=str(folder))
    for name, x in samples(without="bf16"):
        assert entry({name: np.load(folder / f"{name}.npy")}) == entry({name: x}), name
    for file in ["plain.npz", "compressed.npz"]:
        assert entry(np.load(folder / file)) == entry(named(without="bf16")), file
    path = folder / "all.safetensors"
    assert entry(safetensors.numpy.load_file(path)) == entry(named(without="Complex64"))
    assert safetensors.safe_open(path, "np").metadata() == {"format": "pt"}


def written_by_python(folder: Path) -> Iterator[tuple[Path, dict[str, object]]]:
    for nth, (name, x) in enumerate(samples(without="bf16")):
        for order in "<>":
            stored = x.astype(x.dtype.newbyteorder(order), order="CF"[nth % 2])
            with open(path := folder / f"{name}.npy", "wb") as file:
                np.lib.format.write_array(file, stored, version=(1 + nth % 3, 0))
            yield path, entry({"": x})
    for save in [np.savez, np.savez_compressed]:
        save(path := folder / "all.npz", **named(without="bf16"))
        yield path, entry(named(without="bf16"))
    arrays = {name: x.copy() for name, x in named(without="Complex64").items()}
    safetensors.numpy.save_file(arrays, path := folder / "all.safetensors")
    yield path, entry(arrays)


def check_reading(files: Iterator[tuple[Path, dict[str, object]]]) -> int:
    """Gives the number of files."""
    built = cargo("build", "--quiet", "--profile", "test", "--example", "inspect", "--message-format", "json")
    inspect = next(filter(None, (json.loads(line).get("executable") for line in built.splitlines())))
    count = 0
    for path, expected in files:
        done = subprocess.run([inspect, "--json", path], capture_output=True, text=True)
        if "refused" in expected:
            assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), path
        else:
            assert done.returncode == 0, done.stderr
            assert json.loads(done.stdout) == expected, path
        count += 1
    return count


def main() -> None:
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        python_reads_ours(Path(ours))
        print(f"Python read our {len(os.listdir(ours))} files")
        print(f"we read Python's {check_reading(written_by_python(Path(theirs)))} files")
    for folder in map(Path, sys.argv[1:]):
        expected = json.loads((folder / "expected.json").read_text("utf-8"))
        count = check_reading((folder / name, outcome) for name, outcome in expected.items())
        print(f"{count} of {len(expected)} files in {folder} are as expected")


if __name__ == "__main__":
    main()
