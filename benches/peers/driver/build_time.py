"""The CPU time of a clean release build of a program that adds two tensors."""

import json
import resource
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PROGRAMS = {
    "shapewise": (
        f"shapewise = {{ path = {json.dumps(str(ROOT))} }}",
        'use shapewise::prelude::*; fn main() { let x = ones([2, 2]); println!("{}", &x + &x); }',
    ),
    "candle": (
        'candle-core = "0.11"',
        "use candle_core::*; fn main() -> Result<()> { let x = Tensor::ones((2, 2), DType::F32, &Device::Cpu)?;"
        ' println!("{}", (&x + &x)?); Ok(()) }',
    ),
}


def cpu_seconds(name: str, folder: Path) -> float:
    dependency, source = PROGRAMS[name]
    crate = folder / name
    (crate / "src").mkdir(parents=True)
    (crate / "Cargo.toml").write_text(f'[package]\nname = "hello"\nedition = "2024"\n[dependencies]\n{dependency}\n')
    (crate / "src/main.rs").write_text(source)
    subprocess.run(["cargo", "fetch", "--quiet"], cwd=crate, check=True)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(["cargo", "build", "--release", "--quiet", "--target-dir", "target"], cwd=crate, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
