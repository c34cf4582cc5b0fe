"""The tables and the chart. A ratio is a peer's time over ours, so more is better."""

import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from contest import FLOOR, OURS
from rows import Row


@dataclass
class Result:
    row: Row
    threads: int
    seconds: dict[str, float]

    def ratios(self, *names: str) -> dict[str, float]:
        """Of the named contestants, or else of all peers."""
        chosen = names or [name for name in self.seconds if name not in (OURS, FLOOR)]
        return {name: self.seconds[name] / self.seconds[OURS] for name in chosen if name in self.seconds}


def duration(seconds: float) -> str:
    scale, unit = (1e9, "ns") if seconds < 1e-6 else (1e6, "µs") if seconds < 1e-3 else (1e3, "ms")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def table_line(cells: Iterable[object]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def heading(cells: list[str]) -> str:
    return f"\n{table_line(cells)}\n{'|---' * len(cells)}|"


def row_heading(threads: list[int]) -> str:
    return heading(["row", *(cell for n in threads for cell in (f"{n} thread{'s' * (n > 1)}", "best peer", "of roofline"))])


def row_line(results: list[Result]) -> str:
    cells = [results[0].row.label]
    for result in results:
        ratios, floor = result.ratios(), result.ratios(FLOOR).get(FLOOR)
        best = min(ratios, key=ratios.get, default=None)
        cells += [duration(result.seconds[OURS]), f"{ratios[best]:.2f} {best}" if best else "", f"{floor:.0%}" if floor else ""]
    return table_line(cells)


def means(results: list[Result]) -> dict[str, float]:
    """The geometric mean against each peer, over the rows that it has."""
    ratios: dict[str, list[float]] = {}
    for result in results:
        for name, ratio in result.ratios().items():
            ratios.setdefault(name, []).append(ratio)
    return {name: statistics.geometric_mean(values) for name, values in ratios.items()}


def operators(results: list[Result], threads: int, listed: bool) -> list[Result]:
    return [r for r in results if (r.row.group, r.threads, r.row.variant == "listed") == ("operators", threads, listed)]


# The group, whom each of its rows is held against, and the least ratio.
ROW_TARGETS = [
    ("operators", (), 0.95),
    ("products", (), 0.95),
    ("products", (FLOOR,), 0.85),
    ("conv", ("ort",), 0.95),
    ("tiny", (), 2.0),
    ("inline", ("nalgebra",), 1.0),
    ("small", ("ndarray",), 1.0),
    ("memory", (FLOOR,), 1 / 1.6),
]


def graph_targets(row: Row) -> dict[str, float]:
    """The least ratio against each peer that has one."""
    if row.op == "train_mlp":
        large = {"jax": 1.3, "torch": 3, "dfdx": 3, "candle": 3}
        return large if row.sizes[1] > 100 else {"jax": 2, "dfdx": 4, "candle": 4}
    if row.group == "models":
        others = dict.fromkeys(["ort", "rten", "candle"], 1.5 if row.sizes == (1, 16) else 1.2)
        return {FLOOR: 0.85, "torch": 2} if row.op.startswith("gpt2") else others | {"torch": 2}
    targets = {"train_cnn": {"torch": 2}, "train_transformer": {"torch": 2}, "plan_transformer": {"jax": 10}}
    return {"jax": 2} if (row.group, row.op) == ("compiled", "fused") else targets.get(row.op, {})


def summary(results: list[Result]) -> Iterator[str]:
    threads = sorted({result.threads for result in results})
    columns = {
        f"{'listed' if listed else 'randomised'} sizes, {count} thread{'s' * (count > 1)}": ratios
        for listed in (True, False)
        for count in threads
        if (ratios := means(operators(results, count, listed)))
    }
    if columns:
        yield heading(["operators, geometric mean (target 2)", *columns])
        first = next(iter(columns.values()))
        for name in sorted(first, key=first.get):
            yield table_line([name, *(f"{ratios[name]:.2f}" for ratios in columns.values())])
    small = [r for r in results if r.row.op == "inline_softmax" or r.row.op == "inline_matmul" and 4 <= r.row.sizes[0] <= 16]
    if small:
        yield heading(["inline matmul 4x4 to 16x16 and softmax (target 2)", "geometric mean"])
        yield from (table_line([name, f"{ratio:.2f}"]) for name, ratio in means(small).items())
    if aimed := [(r, targets) for r in results if (targets := graph_targets(r.row))]:
        yield heading(["graphs", "threads", "ratio (target)"])
        for r, targets in aimed:
            cells = (f"{name} {ratio:.2f} ({targets[name]})" for name, ratio in r.ratios(*targets).items())
            yield table_line([r.row.label, r.threads, ", ".join(cells)])
    yield heading(["rows", "against", "target", "met", "short (threads: ratio)"])
    for group, names, target in ROW_TARGETS:
        held = [(r, min(ratios.values())) for r in results if r.row.group == group and (ratios := r.ratios(*names))]
        short = [f"{r.row.label} ({r.threads}: {ratio:.2f})" for r, ratio in held if ratio < target]
        if held:
            met = f"{len(held) - len(short)} of {len(held)}"
            yield table_line([group, ", ".join(names) or "best peer", f"{target:.2f}", met, "; ".join(short)])


def draw(results: list[Result], path: Path) -> None:
    from matplotlib import pyplot

    threads = sorted({result.threads for result in results})
    bars = [means(operators(results, count, listed=True)) for count in threads]
    if not bars[0]:
        return
    names, height = sorted(bars[0], key=bars[0].get, reverse=True), 0.8 / len(threads)
    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(7, 1.2 + 0.42 * len(names)), layout="constrained")
    for nth, (count, ratios) in enumerate(zip(threads, bars)):
        places = [at + 0.4 - (nth + 0.5) * height for at in range(len(names))]
        drawn = axes.barh(places, [ratios[name] for name in names], height, label=f"{count} thread{'s' * (count > 1)}")
        axes.bar_label(drawn, fmt="%.1fx", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(names)), names)
    axes.set_title("shapewise's speed over each peer's: geometric mean of the operator rows", fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, metadata={"Date": None})
