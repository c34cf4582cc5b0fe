"""Times shapewise beside other libraries, after checking that all compute the same."""

import argparse
import json
import re
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import asdict
from itertools import takewhile
from pathlib import Path
from typing import Any

import build_time
import report
import rows
from contest import FLOOR, OURS, PYTHON, RUST, SLOW, Contestant, time_row, write_case
from rows import Row

WORKSPACE = Path(__file__).resolve().parents[1]
TARGET = WORKSPACE.parents[1] / "target/peers"


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/peers/run", description=__doc__)
    add = parser.add_argument
    add("filter", nargs="?", default="", help="a regular expression for `GROUP: ROW [SIZES] VARIANT`")
    add("--peers", nargs="*", choices=RUST + SLOW + PYTHON, metavar="NAME", help="time only these: %(choices)s")
    add("--slow", action="store_true", help="also build and time burn, dfdx and candle's models")
    add("--threads", nargs="+", type=int, default=[1, 2])
    add("--seed", type=int, help="also draw awkward sizes and layouts for each row")
    add("--rounds", type=int, default=9, help="turns for each contestant; the median counts")
    add("--avx2", action="store_true", help="hold shapewise to AVX2")
    add("--tenfold", action="store_true", help="instead: how our time and memory grow with size")
    add("--start", action="store_true", help="instead: the time and memory up to the first result")
    add("--build-time", action="store_true", help="instead: a clean build, beside candle's")
    add("--json", type=Path, default=TARGET / "results.json")
    add("--chart", type=Path, default=TARGET / "peers.svg")
    return parser.parse_args()


def build(peers: list[str]) -> None:
    commands = [["-p", "ours"], ["-p", "roofline"]]
    if set(peers) - set(PYTHON):
        commands.append(["-p", "rivals", "--features", "slow" if set(peers) & set(SLOW) else ""])
    # One at a time, so that no peer's features reach a dependency of ours.
    for command in commands:
        subprocess.run(["cargo", "build", "--release", "--target-dir", TARGET, *command], cwd=WORKSPACE, check=True)


def start(stack: ExitStack, names: list[str], threads: int, args: argparse.Namespace) -> list[Contestant]:
    flags = ["--avx2"] * args.avx2
    return [stack.enter_context(closing(Contestant(name, threads, TARGET / "release", flags))) for name in names]


def compare(chosen: list[Row], peers: list[str], folder: Path, args: argparse.Namespace) -> None:
    results = []
    with ExitStack() as stack:
        teams = {count: start(stack, [OURS, FLOOR, *peers], count, args) for count in args.threads}
        print(report.row_heading(args.threads))
        for row in chosen:
            if timed := [report.Result(row, *each) for each in time_row(row, teams, folder, args.rounds).items()]:
                print(report.row_line(timed), flush=True)
                results += timed
    print(*report.summary(results), sep="\n")
    args.json.write_text(json.dumps(list(map(asdict, results)), indent=1))
    report.draw(results, args.chart)


def grow(chosen: list[Row], folder: Path, args: argparse.Namespace) -> None:
    """The floor's growth shows how much of ours comes from leaving the cache."""

    def measure(row: Row) -> list[float]:
        with ExitStack() as stack:
            team = start(stack, [OURS, FLOOR], 1, args)
            seconds = time_row(row, {1: team}, folder, args.rounds)[1]
            return [seconds[OURS], seconds[FLOOR], team[0].peak_bytes()]

    print(report.heading(["ten times the size of", "time", "the roofline's time", "peak memory"]))
    for row in chosen:
        if row.group not in ("inline", "small", "training", "models"):
            growth = (f"{large / small:.1f}x" for small, large in zip(measure(row), measure(rows.tenfold(row))))
            print(report.table_line([row.label, *growth]), flush=True)


def first_results(chosen: list[Row], peers: list[str], folder: Path, args: argparse.Namespace) -> None:
    """Each try is a new process that has loaded its code, with the files in the page cache."""

    def measure(name: str, case: dict[str, Any]) -> tuple[float, float] | None:
        with ExitStack() as stack:
            [contestant] = start(stack, [name], max(args.threads), args)
            contestant.ask(preload=None)
            before, begun = contestant.peak_bytes(), time.perf_counter()
            if not contestant.ask(prepare=case):
                return None
            return time.perf_counter() - begun, contestant.peak_bytes() - before

    print(report.heading(["to the first result: time, and growth of peak memory", OURS, *peers]))
    for row in chosen:
        case, cells = write_case(row, folder)[0], []
        for name in [OURS, *peers]:
            tries = list(takewhile(bool, (measure(name, case) for _ in range(args.rounds))))
            cells.append(f"{report.duration(min(tries)[0])}, {min(tries)[1] / 1e6:.0f} MB" if tries else "")
        print(report.table_line([row.label, *cells]), flush=True)


def main(args: argparse.Namespace, folder: Path) -> None:
    if args.build_time:
        ours, candle = (build_time.cpu_seconds(name, folder) for name in (OURS, "candle"))
        print(f"CPU seconds: shapewise {ours:.0f}, candle {candle:.0f}; {ours / candle:.2f} of it (target 0.5)")
        return
    drawn = [each for row in rows.LISTED for each in [row, *(() if args.seed is None else rows.fresh(row, args.seed))]]
    chosen = [row for row in drawn if re.search(args.filter, f"{row.group}: {row.label} {row.variant}")]
    if not chosen:
        raise SystemExit(f"no row matches {args.filter!r}")
    if args.tenfold:
        build([])
        grow(chosen, folder, args)
        return
    peers = RUST + PYTHON + SLOW * args.slow if args.peers is None else args.peers
    build(peers)
    (first_results if args.start else compare)(chosen, peers, folder, args)


with tempfile.TemporaryDirectory() as scratch:
    main(options(), Path(scratch))
