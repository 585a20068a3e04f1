"""A function for each command. A model is a path or text; data are a path, a frame or a dict of arrays."""

from __future__ import annotations

import json
import math
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from shoal import _core
from shoal import options as kinds
from shoal.inputs import Data, PathLike, read_problem, read_table
from shoal.options import filled
from shoal.progress import ProgressLine
from shoal.results import ConvergenceWarning, Run, Scratch, read_csv

if TYPE_CHECKING:
    import pandas as pd

# A second fit that fails in the same way is still worth a warning.
warnings.filterwarnings("always", category=ConvergenceWarning, append=True)


def run(command: Callable[..., _core.Run], settings: _core.Options, given: Mapping[str, Any]) -> Run:
    scratch = Scratch() if given.get("output") is None else None
    if scratch and given.get("resume"):
        raise _core.InputError("resume needs the output of the run that was stopped")
    if scratch and isinstance(settings, _core.SampleOptions):
        settings.checkpoint = math.inf
    folder = scratch.path / "run" if scratch else Path(given["output"]).expanduser()
    line = ProgressLine(given.get("quiet", False))
    # Python runs its signal handlers only within code of its own, which `progress` may not be.
    report = given.get("progress") or line
    try:
        result = Run(folder, command(folder, settings, lambda stage, share: report(stage, share)), scratch)
    finally:
        line.show("")
    if not result.converged:
        warnings.warn(
            "\n- ".join(["Do not trust this run.", *result.problems]), ConvergenceWarning, stacklevel=3
        )
    return result


def prepared(
    command: Callable[..., Any],
    settings: _core.Options,
    allowed: Any,
    model: PathLike,
    data: Data | None,
    given: Mapping[str, Any],
) -> tuple[Callable[..., Any], _core.Options]:
    problem = read_problem(model, data, given.get("encoding") or "")
    return partial(command, problem), filled(settings, given, allowed, lambda: problem)


def folder_of(source: Run | PathLike) -> Path:
    return source.folder if isinstance(source, Run) else Path(source).expanduser()


def check(model: PathLike, data: Data | None = None, **options: Unpack[kinds.Options]) -> dict[str, Any]:
    """What Shoal understands of a model and its data, as `shoal check --json` gives it. With every parameter
    in `set`, that includes the log-likelihood and its gradient."""
    command, settings = prepared(_core.check, _core.Options(), kinds.Options, model, data, options)
    description = dict(json.loads(command(settings)))
    if "failure" in description:
        raise _core.InputError(description["failure"])
    return description


def sample(model: PathLike, data: Data | None = None, **options: Unpack[kinds.SampleOptions]) -> Run:
    """Samples the posterior. A ConvergenceWarning says if the result cannot be trusted."""
    return run(
        *prepared(_core.sample, _core.SampleOptions(), kinds.SampleOptions, model, data, options), options
    )


def optimize(model: PathLike, data: Data | None = None, **options: Unpack[kinds.OptimizeOptions]) -> Run:
    """Finds the best-fitting parameters, with standard errors."""
    return run(
        *prepared(_core.optimize, _core.OptimizeOptions(), kinds.OptimizeOptions, model, data, options),
        options,
    )


def variational(
    model: PathLike, data: Data | None = None, **options: Unpack[kinds.VariationalOptions]
) -> Run:
    """Approximates the posterior by a normal distribution."""
    return run(
        *prepared(
            _core.variational, _core.VariationalOptions(), kinds.VariationalOptions, model, data, options
        ),
        options,
    )


def simulate(model: PathLike, data: Data | None = None, **options: Unpack[kinds.SimulateOptions]) -> Run:
    """Follows trajectories with parameters from their priors, at the rows of the data or at `times`."""
    return run(
        *prepared(_core.simulate, _core.SimulateOptions(), kinds.SimulateOptions, model, data, options),
        options,
    )


def calibrate(model: PathLike, data: Data | None = None, **options: Unpack[kinds.CalibrateOptions]) -> Run:
    """Checks the sampler on data that are simulated from the prior."""
    return run(
        *prepared(_core.calibrate, _core.CalibrateOptions(), kinds.CalibrateOptions, model, data, options),
        options,
    )


def predict(fit: Run | PathLike, data: Data | None = None, **options: Unpack[kinds.PredictOptions]) -> Run:
    """Predicts from a fit's draws, at its own rows, at those of the data, or at `times`."""
    folder = folder_of(fit)
    fitted = partial(read_problem, folder / "model.shoal", folder / "data.csv", "")
    settings = filled(_core.SimulateOptions(), options, kinds.PredictOptions, fitted)
    rows = None if data is None else read_table(data, options.get("encoding") or "")
    return run(partial(_core.predict, folder, rows), settings, options)


def summary(folder: PathLike) -> Run:
    """Opens a saved run."""
    return Run(folder_of(folder))


def compare(*runs: Run | PathLike, output: PathLike | None = None, **named: Run | PathLike) -> pd.DataFrame:
    """Each run's evidence and leave-one-out score. A keyword names its row: compare(linear=a, hill=b)."""
    every = [*runs, *named.values()]
    names = [k if isinstance(one, Run) else str(one) for k, one in enumerate(runs)] + list(named)
    scratch = Scratch()
    folder = folder_of(output or scratch.path / "run")
    _core.compare([folder_of(one) for one in every], folder)
    for name, one in zip(names, every, strict=True):
        if not (one if isinstance(one, Run) else summary(one)).converged:
            warnings.warn(f"Do not use the figures of the run {name!r}.", ConvergenceWarning, stacklevel=2)
    return read_csv(folder / "compare.csv").assign(run=names).set_index("run")


def devices() -> list[dict[str, str | bool]]:
    """The CPU and any GPUs. The description of one that is not usable says why."""
    return [{"name": name, "description": text, "usable": usable} for name, text, usable in _core.devices()]
