"""Fit the constants of src/posterior/quantile_bounds.rs, and print its fitted.rs.

    python scripts/fit_quantile_bounds.py | rustfmt > src/posterior/fitted.rs

The errors printed here are in f64. The crate's tests check the margin as f32 computes it.
"""

import sys

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy import special

DEGREE, ORDER = 5, 3
SHIFT, REACH, FLARE = 0.2, 4.2, 2.5


def log_odds(a, b, z):
    """The quantile of Beta(a, b) at the normal score z, from whichever tail is the smaller."""
    tail, (near, far) = special.ndtr(-abs(z)), np.where(z < 0, (a, b), (b, a))
    odds = special.betaincinv(near, far, tail) / special.betainccinv(far, near, tail)
    return np.where(z < 0, 1, -1) * np.log(odds)


def flare(z):
    return 1 + (z / FLARE) ** 6


def problem(a, b, z):
    """The terms of the expansion, what they must sum to, and the shape of the error allowed."""
    p, q = 1 / (a + SHIFT), 1 / (b + SHIFT)
    v, d = p + q, p - q
    terms = [(d * d / v) ** i * v**j for i in range(ORDER + 1) for j in range(ORDER + 1 - i)]
    columns = [
        term * z**power * (np.sqrt(v) if power % 2 else d)
        for power in range(DEGREE + 1)
        for term in terms[power % 2 :]
    ]
    rest = log_odds(a, b, z) - np.log(a / b) - np.sqrt(v) * z
    return np.transpose(columns), rest, (0.02 * np.sqrt(v) + v * v) * flare(z)


def least_largest_error(columns, values, allowed):
    """Lawson's iteration: least squares, reweighted by each point's error."""
    weights = np.ones(len(values))
    for _ in range(40):
        scale = np.sqrt(weights) / allowed
        fit = np.linalg.lstsq(columns * scale[:, None], values * scale)[0]
        errors = abs(columns @ fit - values) / allowed
        weights = weights * errors / (weights @ errors) * len(values) + 1e-6
    print(f"{len(fit)} constants, with a largest error of {errors.max():.2g}", file=sys.stderr)
    return fit


def expansion():
    shapes = np.r_[0.5 * 1.15 ** np.arange(16), 5 * 1.4 ** np.arange(12), 500, 2e3, 1e4, 1e6]
    a, b, z = np.meshgrid(shapes, shapes, np.linspace(-REACH, REACH, 57))
    fit = list(least_largest_error(*problem(a[a <= b], b[a <= b], z[a <= b])))
    count = (ORDER + 1) * (ORDER + 2) // 2
    # The first term of an odd power is that of the normal law.
    rows = ([float(power == 1)] * (power % 2) for power in range(DEGREE + 1))
    return [row + [fit.pop(0) for _ in range(count - len(row))] for row in rows]


def normal_score():
    """z / x as a polynomial in log2(1 - x^2), where x = erf(z / sqrt(2))."""
    z = np.linspace(1e-6, REACH, 4000)
    x, depth = special.erf(z / np.sqrt(2)), np.log2(4 * special.ndtr(z) * special.ndtr(-z))
    return least_largest_error(x[:, None] * np.vander(depth, 6, increasing=True), z, flare(z))


def binary_logarithm():
    return Chebyshev.interpolate(np.log2, 4, (1, 2)).convert(kind=Polynomial).coef


def constant(doc, name, values):
    kind = "f32"
    for length in np.shape(values)[::-1]:
        kind = f"[{kind}; {length}]"
    text = np.array2string(np.float32(values), 10_000, separator=",", formatter={"all": str})
    print(f"\n/// {doc}\npub(super) const {name}: {kind} = {text};")


if __name__ == "__main__":
    print("//! Written by scripts/fit_quantile_bounds.py.")
    constant("Added to each shape before it is inverted.", "SHIFT", SHIFT)
    constant("The normal score at which the margin has doubled.", "FLARE", FLARE)
    edge = 4 * special.ndtr(REACH) * special.ndtr(-REACH)
    constant(f"1 - x^2 at a normal score of {REACH}, beyond which nothing is fitted.", "EDGE", edge)
    constant("log2 from 1 to 2.", "LOG2", binary_logarithm())
    constant("z / x by powers of log2(1 - x^2).", "NORMAL_SCORE", normal_score())
    constant("For each power of z, the coefficients of t^i v^j.", "EXPANSION", expansion())
