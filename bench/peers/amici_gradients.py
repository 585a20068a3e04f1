"""Times a gradient of each PEtab problem in Shoal and in AMICI, on one core and at equal accuracy.

The problems are the collection's in $SHOAL_REFERENCE_DIR. AMICI is never asked for an error under 1e-6.
"""

import logging
import math
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import petab.v1 as petab
import shoal
from amici.importers.petab.v1 import import_petab_problem
from amici.sim import sundials
from amici.sim.sundials.petab import v1 as simulation

from bench.measure import WORK, Array, best_seconds, cold_seconds, loosest, relative_error


def problems() -> Iterator[tuple[str, Path]]:
    for path in sorted(Path(os.environ.get("SHOAL_REFERENCE_DIR", "")).glob("petab-benchmark/*/*.yaml")):
        yield path.parent.name.split("_")[0], path


class Amici:
    def __init__(self, name: str, path: Path, names: list[str], points: Array) -> None:
        self.problem = petab.Problem.from_yaml(path)
        self.model = import_petab_problem(self.problem, WORK / "amici" / name, model_name=name, verbose=False)
        self.model.set_steady_state_sensitivity_mode(
            sundials.SteadyStateSensitivityMode.integrateIfNewtonFails
        )
        self.names, self.points = names, points
        self.prepared: list[list[object]] = []

    def solver(self, method: str, rtol: float, atol: float) -> object:
        solver = self.model.create_solver()
        solver.set_sensitivity_order(sundials.SensitivityOrder.first)
        solver.set_sensitivity_method(getattr(sundials.SensitivityMethod, method))
        solver.set_return_data_reporting_mode(sundials.RDataReporting.likelihood)
        solver.set_relative_tolerance(rtol)
        solver.set_absolute_tolerance(atol)
        solver.set_relative_tolerance_quadratures(rtol)
        solver.set_max_steps(1_000_000)
        return solver

    def results(self, solver: object) -> Array:
        """Each point's log-likelihood, and then its gradient by the logs of the parameters."""
        rows, self.prepared = [], []
        for point in self.points:
            values = dict(zip(self.names, point, strict=True))
            result = simulation.simulate_petab(
                self.problem, amici_model=self.model, solver=solver, problem_parameters=values
            )
            self.prepared.append(result["edatas"])
            slopes = result["sllh"] or dict.fromkeys(self.names, np.nan)
            rows.append([result["llh"], *(slopes.get(name, 0) * values[name] for name in self.names)])
        return np.array(rows)

    def seconds(self, solver: object) -> float:
        """Of the solves alone, without the mapping of parameters in Python."""
        every = [condition for conditions in self.prepared for condition in conditions]
        return best_seconds(lambda: sundials.run_simulations(self.model, solver, every)) / len(self.points)


def compare(name: str, path: Path) -> float:
    compiling = cold_seconds("check", path)
    density = shoal.log_density(path, threads=1)
    table = petab.Problem.from_yaml(path).parameter_df.loc[density.parameters]
    # Crauste's solution blows up within 1e-5 of its nominal values.
    scatter = np.random.default_rng(1).lognormal(0, 1e-7 if name == "Crauste" else 0.05, (64, len(table)))
    lower, nominal, upper = (table[key].to_numpy() for key in ("lowerBound", "nominalValue", "upperBound"))
    points = np.clip(nominal * scatter, lower, upper)
    peer = Amici(name, path, density.parameters, points[:2])
    exact = peer.results(peer.solver("forward", 1e-12, 1e-16))

    # Shoal's tolerance is tightened where the gradient needs it, as in a fit.
    for rtol in (1e-6, 1e-8, 1e-10, 1e-12):
        density = shoal.log_density(path, threads=1, rtol=rtol)
        values, gradients = density(points, prior=False)
        our_error = relative_error((gradients * points)[:2], exact[:, 1:])
        if our_error < 0.01:
            break
    np.testing.assert_allclose(values[:2], exact[:, 0], rtol=1e-3)
    assert np.isfinite(values).all() and our_error < 0.01
    ours = best_seconds(lambda: density(points, prior=False)) / len(points)

    def tuned(method: str, atol_per_rtol: float) -> float:
        def error(rtol: float) -> float:
            return relative_error(
                peer.results(peer.solver(method, rtol, rtol * atol_per_rtol))[:, 1:], exact[:, 1:]
            )

        rtol = loosest(error, max(our_error, 1e-6), 1e-4)
        return peer.seconds(peer.solver(method, rtol, rtol * atol_per_rtol)) if rtol else math.inf

    theirs, method = min(
        (tuned(method, a), method) for method in ("forward", "adjoint") for a in (1e-8, 1e-3)
    )
    default = peer.seconds(peer.solver("forward", 1e-8, 1e-16))
    print(
        f"| {name} | {compiling:.1f} | {our_error:.0e} | {1e6 * ours:,.1f} | {1e6 * default:,.0f} | "
        f"{1e6 * theirs:,.0f}, {method} | {theirs / ours:.0f} |",
        flush=True,
    )
    return theirs / ours


def main(wanted: list[str]) -> None:
    logging.disable(logging.CRITICAL)
    warnings.filterwarnings("ignore", "Adjoint sensitivity")  # every gradient is checked
    print("| Problem | Cold check, s | Error | Shoal, µs | AMICI's defaults | AMICI's best | Ratio |")
    ratios = [compare(name, path) for name, path in problems() if name in wanted or not wanted]
    print(f"Geometric mean: {np.exp(np.log(ratios).mean()):.0f}")
