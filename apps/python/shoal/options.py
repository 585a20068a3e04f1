"""The keyword arguments of each function. They are the command's flags, with the same defaults."""

from __future__ import annotations

import json
import numbers
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar

from shoal import _core
from shoal.arrays import elements_of, has_labels
from shoal.inputs import PathLike

# Numbers or arrays by name, or else a file of name,value rows.
Values: TypeAlias = Mapping[str, Any] | PathLike


class Options(TypedDict, total=False):
    set: Values
    device: str
    threads: int
    solver: Literal["auto", "tsit5", "rodas5p", "verlet", "kahanli6"]
    gradient: Literal["auto", "forward", "reverse"]
    rtol: float
    atol: float
    dt: float
    encoding: str


class RunOptions(Options, total=False):
    output: PathLike
    seed: int
    csv: bool
    quiet: bool
    progress: Callable[[str, float], object]


class FitOptions(RunOptions, total=False):
    init: Values


class ChainOptions(FitOptions, total=False):
    method: Literal["hmc", "nuts", "mh"]
    chains: int
    ess: float
    draws: int
    resume: bool
    checkpoint: float


class SampleOptions(ChainOptions, total=False):
    by: str | Sequence[str]


class CalibrateOptions(ChainOptions, total=False):
    replicates: int


class OptimizeOptions(FitOptions, total=False):
    objective: Literal["auto", "map", "mle"]
    starts: int
    by: str | Sequence[str]


class VariationalOptions(FitOptions, total=False):
    family: Literal["fullrank", "meanfield"]
    batch: int


class SimulateOptions(RunOptions, total=False):
    times: str | Iterable[float]
    trajectories: int


class PredictOptions(SimulateOptions, total=False):
    new: str | Sequence[str]


Filled = TypeVar("Filled", bound=_core.Options)
OF_PYTHON = ("encoding", "output", "quiet", "progress")


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) or getattr(value, "ndim", None) == 0


def named_values(values: Values, parameters: Callable[[], list[str]]) -> dict[str, float]:
    if isinstance(values, str | os.PathLike):
        return _core.read_values([f"@{values}"])
    elements: dict[str, Any] = {}
    for name, value in values.items():
        if is_number(value):
            elements[name] = value
        else:
            elements |= elements_of(name, value, [] if has_labels(value) else parameters())
    return _core.read_values([f"{name}={float(value)}" for name, value in elements.items()])


def parameters_of(problem: Callable[[], _core.Problem], fixed: Values) -> list[str]:
    """A number that is set may be the length of an array."""
    settings = _core.Options()
    if not isinstance(fixed, str | os.PathLike):
        fixed = {name: value for name, value in fixed.items() if is_number(value)}
    settings.set = named_values(fixed, list)
    return list(json.loads(_core.check(problem(), settings))["parameters"])


def converted(name: str, value: Any, parameters: Callable[[], list[str]]) -> Any:
    if name in ("set", "init"):
        return named_values(value, parameters)
    if name in ("by", "new"):
        return value.split(",") if isinstance(value, str) else list(value)
    if name == "times":
        times = _core.read_grid(value) if isinstance(value, str) else [float(time) for time in value]
        if not times:
            raise _core.InputError("there are no times")
        return times
    if name in ("csv", "resume"):
        return bool(value)
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def filled(
    options: Filled, given: Mapping[str, Any], allowed: Any, problem: Callable[[], _core.Problem]
) -> Filled:
    """Sets those of `options` that are not None in `given`, whose names must be among those of `allowed`."""
    if given.get("ess") is not None and given.get("draws") is not None:
        raise _core.InputError("--ess excludes --draws")
    parameters = cache(lambda: parameters_of(problem, {} if given.get("set") is None else given["set"]))
    for name, value in given.items():
        if name not in allowed.__annotations__:
            raise TypeError(
                f"there is no option '{name}' here; there are {', '.join(allowed.__annotations__)}"
            )
        if value is None or name in OF_PYTHON:
            continue
        try:
            setattr(options, name, converted(name, value, parameters))
        except _core.InputError:
            raise
        except (TypeError, ValueError, AttributeError):
            raise _core.InputError(f"{name} cannot be {value!r}") from None
    return options
