"""Known answers for posteriors, by quadrature or from draws, without any of Shoal's code."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
LEVELS = (0.05, 0.5, 0.95)


@dataclass
class Marginal:
    sd: float
    quantiles: tuple[float, ...] = ()


@dataclass
class Truth:
    marginals: dict[str, Marginal] = field(default_factory=dict)
    log_evidence: float | None = None
    weights: tuple[float, ...] = ()  # of the modes, heaviest first, where there are several


@dataclass
class Axis:
    """The midpoints of `count` equal cells, in the variable or in its log."""

    low: float
    high: float
    count: int
    log: bool = False

    def edges(self) -> Array:
        space = np.geomspace if self.log else np.linspace
        return np.asarray(space(self.low, self.high, self.count + 1), dtype=float)

    def points(self) -> Array:
        edges = self.edges()
        return np.sqrt(edges[1:] * edges[:-1]) if self.log else (edges[1:] + edges[:-1]) / 2

    def widths(self) -> Array:
        return self.points() * np.diff(np.log(self.edges())) if self.log else np.diff(self.edges())


def log_normal(x: Array | float, mean: Array | float, sd: Array | float) -> Array:
    return np.asarray(-0.5 * ((x - mean) / sd) ** 2 - np.log(sd) - 0.5 * np.log(2 * np.pi))


def log_lognormal(x: Array, median: float, sd: float) -> Array:
    return np.asarray(log_normal(np.log(x), np.log(median), sd) - np.log(x))


def quadrature(
    axes: Mapping[str, Axis],
    log_density: Callable[..., Array],
    in_first_mode: Callable[..., NDArray[np.bool_]] | None = None,
    walls: bool = False,
) -> Truth:
    """The midpoint rule on a grid, which must hold all the mass unless its sides are the prior's walls."""
    grid = np.meshgrid(*(axis.points() for axis in axes.values()), indexing="ij", sparse=True)
    widths = np.meshgrid(*(axis.widths() for axis in axes.values()), indexing="ij", sparse=True)
    log_mass = log_density(*grid) + sum(np.log(width) for width in widths)
    mass = np.exp(log_mass - log_mass.max())
    truth = Truth(log_evidence=float(log_mass.max() + np.log(mass.sum())))
    mass /= mass.sum()
    for k, (name, axis) in enumerate(axes.items()):
        cells = mass.sum(axis=tuple(j for j in range(len(axes)) if j != k))
        if not walls and max(cells[0], cells[-1]) > 1e-4:
            raise ValueError(f"the grid cuts off the posterior of {name}")
        sd = np.sqrt(cells @ (axis.points() - cells @ axis.points()) ** 2)
        quantiles = np.interp(LEVELS, np.append(0, np.cumsum(cells)), axis.edges())
        truth.marginals[name] = Marginal(float(sd), tuple(quantiles))
    if in_first_mode is not None:
        weight = float((mass * in_first_mode(*grid)).sum())
        truth.weights = (max(weight, 1 - weight), min(weight, 1 - weight))
    return truth


def from_draws(draws: Mapping[str, Array]) -> Truth:
    return Truth({name: Marginal(float(x.std()), tuple(np.quantile(x, LEVELS))) for name, x in draws.items()})
