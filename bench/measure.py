"""Timing and accuracy, as every benchmark measures them."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.hard.suite import SHOAL

Array = NDArray[np.float64]
EXAMPLES = Path(__file__).parents[1] / "examples"
# Peers' compiled models are kept here between runs.
WORK = Path(__file__).parents[1] / "build/peers/work"
WORK.mkdir(parents=True, exist_ok=True)


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def best_seconds(action: Callable[[], object], patience: float = 0.3) -> float:
    """The best of at least two tries, so that compiling and first use do not count."""
    times = [seconds(action), seconds(action)]
    while sum(times) < patience:
        times.append(seconds(action))
    return min(times)


def cold_seconds(*words: object) -> float:
    """Of a command of Shoal's with an empty kernel cache."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"SHOAL_CACHE_DIR": folder}
        command = [SHOAL, *map(str, words)]
        return seconds(
            lambda: subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
        )


def relative_error(gradients: Array, exact: Array) -> float:
    """The median over the points. It is NaN if any failed."""
    return float(np.median(np.linalg.norm(gradients - exact, axis=1) / np.linalg.norm(exact, axis=1)))


def loosest(error: Callable[[float], float], ours: float, first: float = 1e-3) -> float | None:
    """The peer's tolerance: the last of a falling series at which it is still less accurate than Shoal,
    but solves. None if it never becomes as accurate."""
    before = None
    for rtol in first / 3.0 ** np.arange(18):
        now = error(rtol)
        if now <= ours:
            return before or float(rtol)
        before = None if np.isnan(now) else float(rtol)
    return None
