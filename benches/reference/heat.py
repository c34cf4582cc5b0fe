"""`examples/heat.rs` in NumPy."""

import time

import numpy as np

SIDE, STEPS, RATE = 512, 200, 0.2

line = np.sin(np.arange(SIDE, dtype=np.float32) * (8 * np.pi / (SIDE - 1)))
u, start = np.outer(line, line), time.perf_counter()
for _ in range(STEPS):
    u[1:-1, 1:-1] += RATE * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])
print(f"peak {u.max():.2f} in {time.perf_counter() - start:.4f} s")
