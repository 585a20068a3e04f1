"""A model's compiled log density, for other samplers and optimisers."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from shoal import _core
from shoal.arrays import elements_of
from shoal.inputs import Data, PathLike, read_problem
from shoal.options import Options, filled

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Array = NDArray[np.float64]

POINTS_BETWEEN_SIGNALS = 1 << 16


class LogDensity:
    """Densities are normalised, on the scale written, with no Jacobian, and -inf where they are not defined.

    Points are an array whose last axis follows `parameters`, or else numbers or arrays by name. Many points
    in one call fill the vector lanes and the cores.
    """

    def __init__(self, model: PathLike, data: Data | None = None, **options: Unpack[Options]) -> None:
        self._remake = partial(LogDensity, model, data, **options)
        problem = read_problem(model, data, options.get("encoding") or "")
        self._density = _core.Density(problem, filled(_core.Options(), options, Options, lambda: problem))
        self.parameters: list[str] = self._density.parameters()

    def __call__(self, points: Any, *, prior: bool = True) -> tuple[Array, Array]:
        """The log posterior density, or without the `prior` the log-likelihood, and its gradient."""
        return self._evaluate(points, prior, True)

    def value(self, points: Any, *, prior: bool = True) -> Array:
        """The same without the gradient, which is quicker."""
        return self._evaluate(points, prior, False)[0]

    def _evaluate(self, points: Any, prior: bool, with_gradients: bool) -> tuple[Array, Array]:
        import numpy as np

        if hasattr(points, "keys"):
            points = dict(points)
            arrays = {name.partition("[")[0] for name in self.parameters if name not in points}
            for array in arrays.intersection(points):
                points = elements_of(array, points[array], self.parameters) | points
            if absent := [name for name in self.parameters if name not in points]:
                raise _core.InputError(f"the points lack {', '.join(absent)}")
            points = np.stack(np.broadcast_arrays(*(points[name] for name in self.parameters)), axis=-1)
        points = np.asarray(points, float)
        if points.shape[-1:] != (len(self.parameters),):
            names = ", ".join(self.parameters)
            raise _core.InputError(f"the points' shape is {points.shape}, but its last axis must be {names}")
        rows = np.ascontiguousarray(points.reshape(-1, len(self.parameters)))
        values, gradients = np.empty(len(rows)), np.full(rows.shape if with_gradients else 0, np.nan)
        for first in range(0, len(rows), POINTS_BETWEEN_SIGNALS):
            some = slice(first, first + POINTS_BETWEEN_SIGNALS)
            likelihood, log_prior, slopes, prior_slopes = self._density(rows[some], with_gradients)
            with np.errstate(invalid="ignore"):
                values[some] = likelihood + log_prior if prior else likelihood
                if with_gradients:
                    gradients[some] = (slopes + prior_slopes if prior else slopes).reshape(-1, rows.shape[1])
        values[np.isnan(values)] = -np.inf
        if with_gradients:
            gradients[np.isinf(values)] = np.nan
        return values.reshape(points.shape[:-1])[()], gradients.reshape(points.shape if with_gradients else 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._remake, ()


def log_density(model: PathLike, data: Data | None = None, **options: Unpack[Options]) -> LogDensity:
    """Compiles a model with its data. Calling the result gives densities and gradients at many points."""
    return LogDensity(model, data, **options)
