"""`examples/kmeans.rs` in NumPy."""

import time

import numpy as np

CLUSTERS = 12


def kmeans(x: np.ndarray, rounds: int) -> float:
    def distances(centres: np.ndarray) -> np.ndarray:
        return (centres**2).sum(1) - 2 * (x @ centres.T)

    centres = x[:CLUSTERS]
    for _ in range(rounds):
        members = np.eye(CLUSTERS, dtype=np.float32)[distances(centres).argmin(1)]
        centres = members.T @ x / np.maximum(members.sum(0), 1)[:, None]
    return float((distances(centres).min(1) + (x**2).sum(1)).mean())


points = np.random.default_rng(0).random((100_000, 16), np.float32)
start = time.perf_counter()
print(f"spread {kmeans(points, 20):.2f} in {time.perf_counter() - start:.4f} s")
