"""Bayesian inference for differential-equation models. Each command of `shoal` is a function here."""

from shoal._core import Error, InputError, version
from shoal.commands import (
    calibrate,
    check,
    compare,
    devices,
    optimize,
    predict,
    sample,
    simulate,
    summary,
    variational,
)
from shoal.density import LogDensity, log_density
from shoal.results import ConvergenceWarning, Draws, Run

__version__ = version()
__all__ = [
    "ConvergenceWarning",
    "Draws",
    "Error",
    "InputError",
    "LogDensity",
    "Run",
    "calibrate",
    "check",
    "compare",
    "devices",
    "log_density",
    "optimize",
    "predict",
    "sample",
    "simulate",
    "summary",
    "variational",
]
Error.__module__ = InputError.__module__ = __name__
