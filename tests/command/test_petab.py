"""PEtab problems, against the format's own test suite and published log-likelihoods."""

import csv
import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD, ROOT, needs_reference

pytestmark = pytest.mark.skipif(
    not (BUILD / "lib/libshoal_petab.so").exists(), reason="built without libSBML"
)
REFERENCE = Path(os.environ.get("SHOAL_REFERENCE_DIR", ""))
CASES = [f"v1.0.0/{k:04}" for k in range(1, 21)] + [f"v2.0.0/{k:04}" for k in range(1, 33) if k != 19]
BENCHMARKS = ["Blasi", "Boehm", "Crauste", "Elowitz", "Fujita", "Rahman", "Sneyd", "Zheng"]


def checked(shoal, problem, *options):
    return json.loads(shoal("check", problem, "--json", *options).stdout)


@needs_reference
@pytest.mark.parametrize("case", CASES)
def test_a_case_of_the_test_suite(shoal, case):
    folder = REFERENCE / "petab-test-suite" / case
    solution = (folder / f"_{folder.name}_solution.yaml").read_text()
    expected = {name: float(value) for name, value in re.findall(r"^(\w+): (-?[\d.]+)$", solution, re.M)}
    result = checked(shoal, folder / f"_{folder.name}.yaml")
    assert result["log_likelihood"] == pytest.approx(expected["llh"], abs=1e-3, rel=1e-8)
    if "unnorm_log_posterior" in expected:
        assert result["log_likelihood"] + result["log_prior"] == pytest.approx(
            expected["unnorm_log_posterior"]
        )


@needs_reference
@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_published_problem_and_its_gradient(shoal, name):
    (problem,) = REFERENCE.glob(f"petab-benchmark/{name}*/*.yaml")
    with (REFERENCE / "petab-benchmark/nominal_llh.csv").open() as file:
        expected = next(float(row["llh"]) for row in csv.DictReader(file) if row["problem"].startswith(name))
    assert checked(shoal, problem)["log_likelihood"] == pytest.approx(expected, rel=1e-3)

    with next(problem.parent.glob("parameters*.tsv")).open() as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["estimate"] == "1"]
    # Away from the optimum, where the gradient is not small, and inside the bounds.
    # Crauste's solution blows up within 1e-5 of its nominal values.
    r, spread = np.random.default_rng(1), 1e-7 if name == "Crauste" else 1e-3
    nominal, lower, upper = (
        np.array([float(row[key]) for row in rows]) for key in ("nominalValue", "lowerBound", "upperBound")
    )
    point = np.clip(nominal * r.lognormal(0, spread, len(rows)), 1.001 * lower, 0.999 * upper)
    step = point * r.normal(0, spread / 100, len(rows))

    def at(values):
        return checked(
            shoal,
            problem,
            "--rtol=1e-13",
            *(f"--set={row['parameterId']}={v}" for row, v in zip(rows, values, strict=True)),
        )

    gradient = at(point)["gradient"]
    difference = (at(point + step)["log_likelihood"] - at(point - step)["log_likelihood"]) / 2
    assert step @ [gradient[row["parameterId"]] for row in rows] == pytest.approx(difference, rel=1e-3)


def test_the_example_is_its_closed_form_and_every_command_takes_it(shoal):
    problem = ROOT / "examples/petab/problem.yaml"
    with (problem.parent / "measurements.tsv").open() as file:
        time, value = np.array(
            [(r["time"], r["measurement"]) for r in csv.DictReader(file, delimiter="\t")], float
        ).T
    residuals = (value - 2 * (1 + 2 * (1 - np.exp(-0.5 * time)))) / 0.2
    assert checked(shoal, problem)["log_likelihood"] == pytest.approx(
        np.sum(-0.5 * residuals**2 - np.log(0.2 * np.sqrt(2 * np.pi))), abs=1e-4
    )
    for command in ("optimize", "variational", "simulate", "sample"):
        shoal(command, problem, "--seed=1")
    row = shoal.summary("problem.run")["decay"]
    assert row["mean"] == pytest.approx(0.5, abs=4 * row["sd"])
    shoal("predict", "problem.run", "--times=0:9:1")


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("model.xml", 'fast="false"', 'fast="true"', r"model.xml:\d+: fast reactions"),
        (
            "model.xml",
            "<listOfReactions>",
            "<listOfRules><algebraicRule/></listOfRules><listOfReactions>",
            "algebraic rules",
        ),
        (
            "model.xml",
            "<times/>",
            '<csymbol definitionURL="http://www.sbml.org/sbml/symbols/delay">d</csymbol>',
            "delays",
        ),
        ("model.xml", "</model>", "", r"model.xml:\d+"),
        ("observables.tsv", "\tprotein", "\tprotien", "observables.tsv:2: 'protien' is in neither"),
        ("measurements.tsv", "induced", "inducde", "measurements.tsv:2: there is no condition"),
        ("problem.yaml", "problems", "problem", "problem.yaml: "),
    ],
)
def test_what_is_wrong_or_not_supported_is_named(shoal, file, old, new, message):
    folder = Path(shutil.copytree(ROOT / "examples/petab", shoal.folder / "petab"))
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    assert re.search(message, shoal("check", folder / "problem.yaml", status=2).stderr)
