"""The classic stiff problems, each written once as text that both Shoal and Python can read."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import solve_ivp

Array = NDArray[np.float64]


@dataclass
class Problem:
    parameters: dict[str, float]
    initial: list[float]
    slopes: list[str]  # Of y1, y2, ...
    times: list[float]

    def names(self) -> list[str]:
        return [f"y{i + 1}" for i in range(len(self.initial))]

    def equations(self) -> str:
        lines = zip(self.names(), self.initial, self.slopes, strict=True)
        return f"{', '.join(self.parameters)} ~ flat()\n" + "".join(
            f"{y}(0) = {a}\n{y}' = {f}\n" for y, a, f in lines
        )

    def radau(self, **changes: float) -> Array:
        """A row for each time."""
        slope = eval(
            f"lambda {', '.join(self.names())}: [{', '.join(self.slopes)}]", self.parameters | changes
        )
        span = (0, self.times[-1])
        return np.asarray(
            solve_ivp(
                lambda _, y: slope(*y), span, self.initial, "Radau", self.times, rtol=1e-8, atol=1e-14
            ).y.T
        )


PROBLEMS = {
    "robertson": Problem(
        {"a": 0.04, "b": 1e4, "c": 3e7},
        [1, 0, 0],
        ["b * y2 * y3 - a * y1", "a * y1 - b * y2 * y3 - c * y2 * y2", "c * y2 * y2"],
        [0.4 * 10.0**n for n in range(-2, 8)],
    ),
    "hires": Problem(
        {"a": 1.71, "b": 0.43, "c": 8.32, "d": 0.69, "e": 0.035, "f": 280, "g": 1.81},
        [1, 0, 0, 0, 0, 0, 0, 0.0057],
        [
            "b * y2 + c * y3 - a * y1 + 0.0007",
            "a * y1 - (b + c) * y2",
            "b * y4 + e * y5 - (a + c) * y3",
            "c * y2 + a * y3 - (b + d) * y4",
            "b * (y6 + y7) - (a + e) * y5",
            "d * (y4 + y7) + a * y5 - b * y6 - f * y6 * y8",
            "f * y6 * y8 - g * y7",
            "g * y7 - f * y6 * y8",
        ],
        [1, 5, 20, 60, 150, 250, 321.8122],
    ),
    "oregonator": Problem(
        {"s": 77.27, "q": 8.375e-6, "w": 0.161},
        [1, 2, 3],
        ["s * (y2 + y1 * (1 - q * y1 - y2))", "(y3 - (1 + y1) * y2) / s", "w * (y1 - y3)"],
        [30.0 * n for n in range(1, 13)],
    ),
    "van_der_pol": Problem(
        {"mu": 1000, "k": 1},
        [2, 0],
        ["y2", "mu * (1 - y1 * y1) * y2 - k * y1"],
        [500.0 * n for n in range(1, 7)],
    ),
}


def likelihood(problem: Problem) -> tuple[str, str, Array, Array]:
    """A model, its data, and their values and sds: 5% above each state, and 10% of its peak."""
    solution = problem.radau()
    values, sds = 1.05 * solution, 0.1 * abs(solution).max(axis=0)
    observations = "".join(
        f"observe {y} ~ normal({y}, {sd})\n" for y, sd in zip(problem.names(), sds, strict=True)
    )
    rows = [["time", *problem.names()], *np.column_stack([problem.times, values]).tolist()]
    return (
        problem.equations() + observations,
        "".join(",".join(map(str, row)) + "\n" for row in rows),
        values,
        sds,
    )


def network(states: int, parameters: int) -> Problem:
    """A made-up reaction network of any size, with rates from 1 to 10,000."""
    random = np.random.default_rng(1)
    terms: list[list[str]] = [[] for _ in range(states)]
    for n in range(parameters):
        a, b, c = (n % states + np.array([0, random.integers(2, states), 1])) % states
        rate = f"k{n} * y{a + 1}" + ("" if n < states else f" * y{b + 1}")
        terms[a].append(f"- {rate}")
        terms[c].append(f"+ {rate}")
    rates = {f"k{n}": float(10 ** random.uniform(0, 4)) for n in range(parameters)}
    return Problem(rates, [1] * states, [" ".join(list_) for list_ in terms], [0.01, 0.1, 1, 10, 100])
