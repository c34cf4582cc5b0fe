"""Times the GPU rows in shapewise and in PyTorch, and checks that both compute the same.

Build the program first, on any machine: `cargo build --release --manifest-path benches/peers/Cargo.toml -p gpu`.
The machine with the GPU then needs only that file, this directory and PyTorch.
"""

import argparse
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import rows
import torch

DEFAULT_PROGRAM = Path(__file__).resolve().parents[1] / "target/release/gpu"


def measure(call: Callable[[], torch.Tensor]) -> list[float]:
    """The seconds of the first call and of a warm one, and the checksum, as `src/main.rs` takes them."""

    def time_calls(count: int) -> tuple[float, torch.Tensor]:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            torch.compiler.cudagraph_mark_step_begin()  # type: ignore[no-untyped-call]
            result = call()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / count, result

    first_seconds, result = time_calls(1)
    checksum = result.float().abs().mean().item()
    time_calls(5)
    count = int(0.1 / time_calls(3)[0]) + 1
    return [first_seconds, statistics.median(time_calls(count)[0] for _ in range(5)), checksum]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for the names of the rows")
    parser.add_argument("--program", type=Path, default=DEFAULT_PROGRAM)
    parser.add_argument("--no-compile", action="store_true", help="skip torch.compile, which takes minutes")
    options = parser.parse_args()
    # Our f32 products are real f32.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    modes = rows.MODES[:1] if options.no_compile else rows.MODES
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    print("| row | first call, s | shapewise, µs |", *(f"{name}, µs |" for name, _ in modes), "best peer / shapewise |")
    print("|---" * (4 + len(modes)) + "|")
    for name, prepare in rows.ROWS.items():
        if not re.search(options.filter, name):
            continue
        output = subprocess.run([options.program, name], stdout=subprocess.PIPE, text=True, check=True).stdout
        first_seconds, seconds, checksum = map(float, output.split())
        peer_seconds = []
        for _, wrap in modes:
            rows.reset()
            _, warm_seconds, expected = measure(prepare(wrap))
            tolerance = 2e-2 if name in rows.BF16_ROWS else 1e-4
            if not abs(checksum - expected) <= tolerance * expected:
                raise SystemExit(f"{name}: the checksum is {checksum}, but PyTorch's is {expected}")
            peer_seconds.append(warm_seconds)
        times = (f"{each * 1e6:.0f} |" for each in [seconds, *peer_seconds])
        print(f"| {name} | {first_seconds:.2f} |", *times, f"{min(peer_seconds) / seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
