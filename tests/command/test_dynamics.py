"""Stiff systems against SciPy's Radau, and doses against NONMEM, through the command."""

import os
from pathlib import Path

import numpy as np
import pytest
from conftest import needs_reference

from bench.stiff import PROBLEMS, likelihood


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_stiff_problem_on_default_settings(shoal, name):
    problem = PROBLEMS[name]
    model, data, values, sds = likelihood(problem)
    files = shoal.write(model, data)
    shoal("simulate", *files, "--trajectories=1", *(f"--set={k}={v}" for k, v in problem.parameters.items()))
    found = np.column_stack([shoal.band(state)["mean"] for state in problem.names()])
    assert found == pytest.approx(values / 1.05, rel=2e-4, abs=1e-9)

    gradient = shoal.check(files, **problem.parameters)["gradient"]
    differences = []
    for parameter, value in problem.parameters.items():
        above, below = (problem.radau(**{parameter: value * (1 + step)}) for step in (1e-4, -1e-4))
        differences.append((((below - values) / sds) ** 2 - ((above - values) / sds) ** 2).sum() / 4e-4)
    by_logs = [gradient[parameter] * value for parameter, value in problem.parameters.items()]
    assert by_logs == pytest.approx(differences, abs=1e-3 * np.linalg.norm(differences))


def test_a_posterior_that_is_stiff_only_in_part(shoal):
    """The data say only that k is large, so above 100 its posterior is its prior."""
    model = "k ~ loguniform(0.01, 1e8)\nx(0) = 0\nx' = k * (1 - x)\nobserve y ~ normal(x, 0.1)"
    run = shoal.sample(shoal.write(model + "\nreport decades = log10(k)", "time,y\n1,1\n10,1\n"))
    decades = np.linspace(-2, 8, 100001)
    weights = np.exp(-50 * (np.exp(-2 * 10**decades) + np.exp(-20 * 10**decades)))
    row = run["summary"]["decades"]
    assert row["mean"] == pytest.approx(np.average(decades, weights=weights), abs=4.5 * row["mcse_mean"])
    assert run["settings"]["stiff"]
    assert sum(run["failed_solves"].values()) == 0


def test_series_are_labelled_in_the_results(shoal):
    model = "series id\ndata wt\nk ~ lognormal(0, 1)\nx(0) = wt\nx' = -k * x\nreport x0 = x(0)\n"
    data = "id,wt,time,y\n=b,2,1,0.7\na,4,2,0.5\n=b,2,3,0.1\n"
    shoal.sample(shoal.write(model + "observe y ~ normal(x, 0.1)", data))
    assert list(shoal.table("model.run/bands.csv")[0])[:2] == ["id", "variable"]
    assert (shoal.band("x0")["id"].tolist(), shoal.band("x0")["mean"].tolist()) == (
        ["'=b", "a", "'=b"],
        [2, 4, 2],
    )
    printed = shoal("predict", "model.run", "--times=0:1:1").stdout
    assert shoal.band("x", "model.predict.run")["mean"][::2].tolist() == [2, 4]
    assert printed.startswith(shoal("summary", "model.predict.run").stdout)


def test_a_simulated_table_keeps_its_doses_and_can_be_fitted(shoal):
    files = shoal.example("oral")
    shoal("simulate", *files, "--csv", "--seed=1", "--set=delay=0.1", "-o", "made")
    assert shoal.check(("model.shoal", "made/simulated.csv"))["doses"] == shoal.check(files)["doses"] == 6
    estimate = shoal.sample(("model.shoal", "made/simulated.csv"))["summary"]["CL"]
    truth = {row["name"]: row["value"] for row in shoal.table("made/truth.csv")}
    assert estimate["mean"] == pytest.approx(truth["CL"], abs=4.5 * estimate["sd"])
    assert truth["delay"] == 0.1


@needs_reference
def test_phenobarbital_agrees_with_nonmem(shoal):
    folder = Path(os.environ["SHOAL_REFERENCE_DIR"], "pk/phenobarbital")
    model = """series ID
data WGT, APGR
THETA1, THETA2, THETA3 ~ normal(0, 1)
V = THETA2 * WGT * (1 + THETA3 * (APGR < 5))
dose A
A(0) = 0
A' = -THETA1 * WGT / V * A
report PRED = A / V
observe DV ~ normal(PRED, 0.1 * PRED)
"""
    files = shoal.write(model, (folder / "data.csv").read_text())
    counts = shoal.check(files)
    assert [counts[key] for key in ("series", "doses", "observations", "missing")] == [59, 589, 155, 0]
    thetas = [
        f"--set={r['parameter']}={r['estimate']}" for r in shoal.table(folder / "nonmem_estimates.csv")[:3]
    ]
    shoal("simulate", *files, *thetas)
    expected = [row["PRED"] for row in shoal.table(folder / "nonmem_predictions.csv")]
    assert shoal.band("PRED")["mean"] == pytest.approx(expected, rel=1e-4)
