"""An array of a model's, given whole, as its elements by name."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from shoal import _core


def place_of(label: str) -> float:
    try:
        return float(label) if math.isfinite(float(label)) else math.inf
    except ValueError:
        return math.inf


def axes_of(array: str, parameters: Sequence[str]) -> list[list[str]]:
    """The labels of each axis, in the order of a run's draws: numbers rising, and then text as it came."""
    insides = [name[len(array) + 1 : -1] for name in parameters if name.startswith(array + "[")]
    commas = min((inside.count(",") for inside in insides), default=0)
    labels = zip(*(inside.split(",", commas) for inside in insides), strict=True)
    return [sorted(dict.fromkeys(axis), key=place_of) for axis in labels]


def has_labels(value: object) -> bool:
    """A dict, or a Series of pandas."""
    return hasattr(value, "items")


def elements_of(array: str, value: Any, parameters: Sequence[str]) -> dict[str, Any]:
    """Without labels of its own, `value` ends in the array's axes. An array of constants counts from 1."""
    import numpy as np

    if has_labels(value):
        labelled = ((key if isinstance(key, tuple) else [key], one) for key, one in value.items())
        return {f"{array}[{','.join(map(str, labels))}]": one for labels, one in labelled}
    value = np.asarray(value, float)
    axes = axes_of(array, parameters) or [[str(k + 1) for k in range(size)] for size in value.shape]
    shape = tuple(map(len, axes))
    if value.shape[-len(shape) :] != shape:
        raise _core.InputError(f"'{array}' has the shape {shape}, but its values have {value.shape}")
    return {
        f"{array}[{','.join(labels)}]": value[(..., *index)]
        for labels, index in zip(itertools.product(*axes), np.ndindex(shape), strict=True)
    }
