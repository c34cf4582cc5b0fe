"""Writes `coefficients.rs`: `python3 fit.py > coefficients.rs && cargo fmt`. Needs mpmath.

Each polynomial is a weighted least-squares fit on Chebyshev nodes, which is close to the minimax
one. It has the fewest terms that keep its share of the result's error under a third of an ULP,
or a few times that where the rest of the formula leaves room.
"""

import struct
from collections.abc import Callable

import mpmath as mp

mp.mp.dps = 80
Curve = Callable[[mp.mpf], mp.mpf]


def fit(curve: Curve, weight: Curve, low: float, high: float, bits: int) -> list[mp.mpf]:
    """The coefficients, highest power first. `weight` turns their error into the result's."""
    nodes = [low + (high - low) * (1 + mp.cos(mp.pi * (i + 0.5) / 120)) / 2 for i in range(120)]
    values = mp.matrix([curve(x) * weight(x) for x in nodes])
    for terms in range(2, 30):
        powers = mp.matrix([[x**k * weight(x) for k in reversed(range(terms))] for x in nodes])
        solution = mp.lu_solve(powers.T * powers, powers.T * values)
        if mp.norm(powers * solution - values, mp.inf) < mp.mpf(2) ** -bits / 3:
            return list(solution)
    raise ArithmeticError("no polynomial is close enough")


def split(value: mp.mpf, bits: int, count: int) -> list[mp.mpf]:
    """Parts that add up to `value`. All but the last have `bits` bits, so multiples are exact."""
    parts = []
    for _ in range(count - 1):
        with mp.workprec(bits):
            part = +value
        parts.append(part)
        value -= part
    return [*parts, value]


def scale_normal_tail(z: mp.mpf) -> mp.mpf:
    """The normal distribution's tail beyond `a`, times `(a + 4) exp(a^2 / 2)`, at `z = (a - 4) / (a + 4)`."""
    a = 4 * (1 + z) / (1 - z)
    return mp.ncdf(-a) * (a + 4) * mp.exp(a**2 / 2)


def tables(bits: int) -> dict[str, list[mp.mpf]]:
    single = bits == 24
    root = mp.sqrt
    eighth_turn = 0.63  # (pi / 4)^2, with a margin for rounding
    return {
        "EXP": fit(lambda r: (mp.expm1(r) - r) / r**2, abs, -0.35, 0.35, bits),
        "LOG": fit(lambda z: (2 * mp.atanh(root(z)) / root(z) - 2) / z, abs, 0, 0.0295, bits),
        "SIN": fit(lambda z: (mp.sinc(root(z)) - 1) / z, abs, 0, eighth_turn, bits),
        "COS": fit(lambda z: (mp.cos(root(z)) - 1) / z, abs, 0, eighth_turn, bits),
        "ATAN": fit(lambda z: (mp.atan(root(z)) / root(z) - 1) / z, abs, 0, 1, bits),
        "ERF": fit(lambda z: mp.erf(root(z)) / root(z) - 1, lambda _: 1, 0, 1, bits),
        "LOG_ERFC": fit(
            lambda t: mp.log(mp.erfc(1 + t)),
            lambda t: mp.erfc(1 + t) + mp.mpf(2) ** (4 - bits),
            0,
            3 if single else 5,
            bits,
        ),
        "TANH": fit(lambda z: (mp.tanh(root(z)) / root(z) - 1) / z, abs, 0, 0.0302, bits - 2 * single),
        "EXP2": fit(lambda r: mp.expm1(r * mp.log(2)) / r, abs, -0.5, 0.5, bits - 3),
        "LOG2_TAIL": fit(
            lambda a: mp.log(2 * mp.ncdf(-a), 2) / a,
            lambda a: a * (mp.ncdf(-a) + mp.mpf(2) ** (4 - bits)),
            0,
            5.7 if single else 8.5,
            bits - 2,
        ),
        "SCALED_TAIL": fit(scale_normal_tail, lambda _: 1, -1, 0.6 if single else 0.82, bits - 2),
        "LN_2_PARTS": split(mp.log(2), bits - 12, 2),
        "HALF_PI_PARTS": split(mp.pi / 2, *((11, 5) if single else (33, 4))),
    }


def literal(value: mp.mpf, bits: int) -> str:
    """The shortest decimal that reads back as the nearest float."""
    if bits == 53:
        return repr(float(value))
    nearest = struct.pack("f", float(value))
    spellings = (f"{struct.unpack('f', nearest)[0]:.{digits}e}" for digits in range(9))
    return next(text for text in spellings if struct.pack("f", float(text)) == nearest)


print("//! Polynomials, highest power first, and split constants. Written by `fit.py`.\n")
print("#![allow(clippy::approx_constant, clippy::excessive_precision)]\n")
print("pub trait Coefficients: Sized + 'static {")
for name in tables(24):
    print(f"    const {name}: &[Self];")
print("}")
for kind, precision in [("f32", 24), ("f64", 53)]:
    print(f"\nimpl Coefficients for {kind} {{")
    for name, table in tables(precision).items():
        print(f"    const {name}: &[Self] = &[{', '.join(literal(c, precision) for c in table)}];")
    print("}")
