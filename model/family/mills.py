"""Fits the rational function of millsRatio in tails.go, and prints its coefficients and its error.

Run it as `python model/family/mills.py`. It needs mpmath.
"""

import mpmath as mp

DEGREE = 9  # Of the numerator. The denominator has one more, since the ratio falls as 1/t.
NODES = 300
ROUNDS = 12
SCALE = 4  # Half of the nodes lie below it.


def mills(t: mp.mpf) -> mp.mpf:
    """(1 - Φ(t)) / φ(t)."""
    return mp.ncdf(-t) / mp.npdf(t)


def nodes(count: int) -> list[mp.mpf]:
    """Chebyshev's points, mapped from (-1, 1) to (0, ∞)."""
    return [SCALE * mp.tan(mp.pi * (i + 0.5) / (2 * count)) ** 2 for i in range(count)]


def fit() -> tuple[list[float], list[float]]:
    """Returns P and Q, from the highest power down, with Q(0) = 1.

    Each round solves for the least squares of P/mills - Q, over the last round's Q. That tends to
    the relative error of P/Q (Sanathanan and Koerner's iteration).
    """
    points = [(t, mills(t)) for t in nodes(NODES)]
    p, q = [], [mp.binomial(DEGREE + 1, k) for k in range(DEGREE + 2)]
    for _ in range(ROUNDS):
        rows, targets = [], []
        for t, ratio in points:
            weight = 1 / mp.polyval(q, t)
            powers = [weight * t**k for k in range(DEGREE + 1, -1, -1)]
            rows.append([power / ratio for power in powers[1:]] + [-power for power in powers[:-1]])
            targets.append(weight)
        solution = list(mp.lu_solve(mp.matrix(rows), mp.matrix(targets)))
        p, q = solution[: DEGREE + 1], solution[DEGREE + 1 :] + [1]
    return [float(c) for c in p], [float(c) for c in q]


def worst_error(p: list[float], q: list[float]) -> float:
    """The largest relative error of the rounded coefficients, on many more points than were fitted."""
    points = [mp.mpf(0), mp.mpf(1e20), *nodes(5000)]
    return max(float(abs(mp.polyval(p, t) / mp.polyval(q, t) / mills(t) - 1)) for t in points)


if __name__ == "__main__":
    mp.mp.dps = 80
    numerator, denominator = fit()
    print(f"P: {numerator}\nQ: {denominator}\nworst relative error: {worst_error(numerator, denominator):.2e}")
