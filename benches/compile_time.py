#!/usr/bin/env python3
"""Measures what shapes cost the compiler: `python3 benches/compile_time.py`.

It writes crates with many shape-changing ops, each on sizes of its own, and reports the time of
`cargo check` and the lines of LLVM IR that a release build emits for each op.
"""

import os
import statistics
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CRATE = ROOT / "target" / "compile-time"
OPS_PER_FUNCTION = 10


def function(nth: int) -> str:
    """Ten ops in a chain. No two functions share a shape."""
    a, b, c = 4 + 2 * nth, 305 + 7 * nth, 2003 + 13 * nth
    return f"""
pub fn chain{nth}(x: &Tensor<shape![{a}, {b}, 6]>, w: &Tensor<shape![{b + 3}, {c}]>) -> Tensor<shape![{c - 1}]> {{
    let x = x.reshape::<shape![{3 * a}, {2 * b}]>();
    let x = x.split::<Axis<1>, dim![2], dim![{b}]>();
    let x = x.concat::<Axis<0>>(&x);
    let x = x.permute::<Axes3<2, 0, 1>>();
    let x = x.flatten::<Axis<1>>();
    let x = x.pad::<Axis<0>, 1, 2>(Pad::Replicate);
    let x = x.t();
    let x = x.matmul(w);
    let x = x.narrow::<Axis<1>, dim![1], dim![{c - 1}]>();
    x.sum::<Axis<0>>()
}}
"""


def cargo(ops: int, *arguments: str) -> float:
    """Writes the crate anew, and returns the seconds that the command takes."""
    source = "use shapewise::prelude::*;\n" + "".join(map(function, range(ops // OPS_PER_FUNCTION)))
    (CRATE / "src" / "lib.rs").write_text(source)
    environment = {**os.environ, "CARGO_INCREMENTAL": "0"}
    start = time.perf_counter()
    subprocess.run(["cargo", "--quiet", *arguments], cwd=CRATE, env=environment, check=True)
    return time.perf_counter() - start


def ir_lines(ops: int) -> int:
    output = CRATE / "shapes.ll"
    cargo(ops, "rustc", "--release", "--", f"--emit=llvm-ir={output}", "-Ccodegen-units=1")
    return sum(line.startswith("  ") for line in output.read_text().splitlines())


def main() -> None:
    (CRATE / "src").mkdir(parents=True, exist_ok=True)
    manifest = '[workspace]\n[package]\nname = "shapes"\nedition = "2024"\n[dependencies]\n'
    (CRATE / "Cargo.toml").write_text(manifest + 'shapewise = { path = "../.." }\n')
    cargo(10, "check")
    few, many = (statistics.median(cargo(ops, "check") for _ in range(3)) for ops in (200, 1000))
    print(f"cargo check, 200 ops: {few:.2f} s")
    print(f"cargo check, 1000 ops: {many:.2f} s, {many / few:.1f} times as long")
    print(f"LLVM IR for each further op: {(ir_lines(200) - ir_lines(100)) / 100:.0f} lines")


if __name__ == "__main__":
    main()
