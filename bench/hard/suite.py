"""Runs the hard posteriors over many seeds, and counts the runs that are right, flagged and silently wrong.

python -m bench.hard.suite [--seeds N] [TARGET ...] [-- OPTIONS FOR SHOAL]
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from bench.hard import posteriordb
from bench.hard.targets import TARGETS, Target
from bench.hard.truth import Truth

SHOAL = os.environ.get("SHOAL", str(Path(__file__).parents[2] / "build/bin/shoal"))
LARGEST_QUANTILE_ERROR = 0.25  # in posterior sds
LARGEST_WEIGHT_ERROR = 0.04


@dataclass
class Outcome:
    record: dict[str, Any]
    summary: dict[str, dict[str, float]]
    truth: Truth | None

    def quantile_error(self) -> float:
        return max(
            abs(self.summary[name][column] - true) / marginal.sd
            for name, marginal in (self.truth or Truth()).marginals.items()
            for column, true in zip(("q5", "q50", "q95"), marginal.quantiles, strict=True)
            if not self.is_in_gap(column)
        )

    def is_in_gap(self, column: str) -> bool:
        """A quantile at a mode's own weight lies anywhere in the gap between the modes."""
        level = int(column[1:]) / 100
        return any(min(abs(w - level), abs(1 - w - level)) < 0.015 for w in (self.truth or Truth()).weights)

    def weight_error(self) -> float:
        true = (self.truth or Truth()).weights
        found = [mode["weight"] for mode in self.record["modes"]] if true else []
        return max((abs(a - b) for a, b in zip_longest(true, found, fillvalue=0.0)), default=0.0)

    def evidence_error(self) -> float:
        if self.truth is None or self.truth.log_evidence is None:
            return np.nan
        return float(abs(self.record.get("log_evidence", np.inf) - self.truth.log_evidence))

    def evaluations(self) -> int:
        return int(
            sum(sum(self.record[kind].values()) for kind in ("gradients", "evaluations_without_gradient"))
        )

    def grade(self) -> str:
        if not self.record["converged"]:
            return "flagged"
        if self.truth and self.quantile_error() <= LARGEST_QUANTILE_ERROR:
            return "right" if self.weight_error() <= LARGEST_WEIGHT_ERROR else "wrong"
        return "wrong"


def read_summary(run: Path) -> dict[str, dict[str, float]]:
    rows = csv.DictReader((run / "summary.csv").read_text().splitlines())
    return {row.pop("variable"): {key: float(cell or "nan") for key, cell in row.items()} for row in rows}


def fit(target: Target, seed: int, options: Sequence[str] = ()) -> Outcome:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.shoal").write_text(target.model)
        (folder / "data.csv").write_text(target.data)
        command = [SHOAL, "sample", "model.shoal", "data.csv", "--seed", str(seed), *options]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if result.returncode not in (0, 3):
            raise RuntimeError(result.stderr)
        record = json.loads((folder / "model.run/run.json").read_text())
        if record["converged"] != (result.returncode == 0):
            raise RuntimeError("the exit status contradicts run.json")
        return Outcome(record, read_summary(folder / "model.run"), target.truth)


def load(name: str) -> Target:
    return (
        TARGETS[name]()
        if name in TARGETS
        else posteriordb.load(Path(os.environ["SHOAL_REFERENCE_DIR"]), name)
    )


def squared_error_ratios(outcomes: Sequence[Outcome]) -> list[float]:
    """For each variable, the variance of its mean between seeds over its mean squared MCSE."""
    summaries = [outcome.summary for outcome in outcomes if outcome.record["converged"]]
    return [
        float(
            np.var([s[name]["mean"] for s in summaries], ddof=1)
            / np.mean([s[name]["mcse_mean"] ** 2 for s in summaries])
        )
        for name in (summaries[0] if len(summaries) > 2 else ())
    ]


def report(name: str, outcomes: Sequence[Outcome]) -> str:
    grades = [outcome.grade() for outcome in outcomes]
    passed = [outcome for outcome in outcomes if outcome.truth and outcome.record["converged"]]
    ratios = squared_error_ratios(outcomes)
    figures = [
        max((error(outcome) for outcome in passed), default=np.nan)
        for error in (Outcome.quantile_error, Outcome.weight_error, Outcome.evidence_error)
    ] + [np.sqrt(np.mean(ratios)) if ratios else np.nan]
    return (
        f"| {name} | {' / '.join(str(grades.count(grade)) for grade in ('right', 'flagged', 'wrong'))} "
        f"| {np.median([outcome.evaluations() for outcome in outcomes]):,.0f} "
        f"| {np.median([outcome.record['seconds']['total'] for outcome in outcomes]):.2f} | "
        + " | ".join(
            "" if np.isnan(x) else f"{x:.{places}f}" for x, places in zip(figures, (2, 3, 3, 2), strict=True)
        )
        + " |"
    )


def main(words: list[str]) -> int:
    end = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("targets", nargs="*")
    arguments = parser.parse_args(words[:end])
    has_reference = "SHOAL_REFERENCE_DIR" in os.environ
    if not has_reference:
        print("SHOAL_REFERENCE_DIR is not set, so the posteriordb targets are skipped.")
    errors = "Quantile | Weight | Evidence | Spread / MCSE"
    print(f"| Target | Right / flagged / wrong | Evaluations | Seconds | {errors} |")
    print("|---" * 8 + "|")
    ratios: list[float] = []
    wrong = 0
    for name in arguments.targets or [*TARGETS, *(posteriordb.MODELS if has_reference else ())]:
        target = load(name)
        outcomes = [fit(target, seed, words[end + 1 :]) for seed in range(1, arguments.seeds + 1)]
        print(report(name, outcomes), flush=True)
        ratios += squared_error_ratios(outcomes)
        wrong += sum(outcome.grade() == "wrong" for outcome in outcomes)
    if ratios:
        print(f"Spread between seeds over MCSE, pooled: {np.sqrt(np.mean(ratios)):.2f}")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
