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
from petab_problems import cascade, estimated, mathml, sbml, write_problem
from scipy import stats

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
        ("parameters.tsv", "synthesis", "synthesys", r"parameters.tsv:2: .* did you mean 'synthesis'"),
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
        ("measurements.tsv", "time", "tmie", "measurements.tsv: there is no column 'time'; did you mean"),
        ("conditions.tsv", "induced", "resting", "conditions.tsv:3: 'resting' is already defined at"),
        ("problem.yaml", "problems", "problem", "problem.yaml: "),
        ("problem.yaml", "condition_", "conditions_", "problem.yaml:6: .* did you mean 'condition_files'"),
        ("problem.yaml", "version: 1", "version: 2", "there is no 'model_files'"),
        ("model.xml", 'species="protein"', 'species="Protein"', "model.xml:18: .* no species 'Protein'"),
        ("model.xml", 'compartment="cell"', 'compartment="c"', r"model.xml:\d+: .* no compartment 'c'"),
        ("model.xml", ">decay<", ">decai<", "model.xml:27, in 'lost': .* did you mean 'decay'"),
        (
            "model.xml",
            "<listOfReactions>",
            '<listOfRules><rateRule variable="x"/></listOfRules><listOfReactions>',
            "model.xml:16: .* or parameter 'x'",
        ),
        ("parameters.tsv", "0.01\t100", "-2\t2", "parameters.tsv:2: .* on the linear scale"),
        ("parameters.tsv", "0.01", "0", "parameters.tsv:2: .* positive, finite bounds"),
        ("parameters.tsv", "nominalValue", "priorType", "parameters.tsv:2: .* use 'objectivePriorType'"),
        ("measurements.tsv", "preequilibration", "preequil", "did you mean 'preequilibrationConditionId'"),
        ("observables.tsv", "\tprotein", "\tobservableParameter2_signal", "measurements.tsv:2: .* 2 values"),
    ],
)
def test_what_is_wrong_or_not_supported_is_named(shoal, file, old, new, message):
    folder = Path(shutil.copytree(ROOT / "examples/petab", shoal.folder / "petab"))
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    assert re.search(message, shoal("check", folder / "problem.yaml", status=2).stderr)


@pytest.mark.parametrize(
    ("measured", "begins", "message"),
    [
        ({"simulationConditionId": "c"}, 0, "measurement.*:2: .* use 'experimentId'"),
        ({"observableParameters": 2}, 0, "measurement.*:2: 'y' needs 0 values"),
        ({"experimentId": "e"}, "inf", "experiment.*:2: .* begins at -inf"),
    ],
)
def test_what_format_2_would_ignore_is_refused(shoal, measured, begins, message):
    problem = write_problem(
        shoal.folder / "petab",
        2,
        (ROOT / "examples/petab/model.xml").read_text(),
        parameter=[estimated("decay", 1)],
        observable=[{"observableId": "y", "observableFormula": "protein", "noiseFormula": 1}],
        measurement=[{"observableId": "y", "measurement": 1, "time": 1} | measured],
        experiment=[{"experimentId": "e", "time": begins}],
    )
    assert re.search(message, shoal("check", problem, status=2).stderr)


def values_seen(shoal, version, model, rows, parameters=(), others=(), **tables):
    """The value of each row's `formula`, which the gradient by an offset of the row's own gives away."""
    problem = write_problem(
        shoal.folder / "petab",
        version,
        model,
        parameter=[*parameters, *(estimated(f"offset{k}", 1) for k in range(len(rows)))],
        observable=[
            *others,
            *(
                {
                    "observableId": f"y{k}",
                    "observableFormula": f"({row['formula']}) - offset{k}",
                    "noiseFormula": 1,
                }
                for k, row in enumerate(rows)
            ),
        ],
        measurement=[
            {"observableId": f"y{k}", "measurement": -1, "time": 1} | row for k, row in enumerate(rows)
        ],
        **tables,
    )
    gradient = checked(shoal, problem)["gradient"]
    return [gradient.pop(f"offset{k}") for k in range(len(rows))], gradient


def test_every_function_of_the_format(shoal):
    formulas = {
        "2^3^2": 512,
        "(2^3)^2": 64,
        "-2**2": -4,
        "2^-1^2": 0.5,
        "pow(pow(2, 3), 2) + sqrt(x)": 64 + np.sqrt(0.4),
        "log(8, 2) + log (x) + ln(x) + log2(4) + log10(1000)": 8 + 2 * np.log(0.4),
        "piecewise(1, x > 1, 2, x > 0 && !(x == 1), 3)": 2,
        "min(x, 2) + max(1, x, 3) + abs(-x) + sign(-x) + true": 3.8,
        "other * time": 0.8,
    }
    for name, inverse in {"cos": "sec", "sin": "csc", "tan": "cot"}.items():
        for end in ("", "h"):
            function, arc = getattr(np, name + end), getattr(np, f"arc{name}{end}")
            y = 1.25 if name + end == "cosh" else -0.4
            formulas[f"{name}{end}(x) + 2 * {inverse}{end}(x)"] = function(0.4) + 2 / function(0.4)
            formulas[f"arc{name}{end}({y}) + 2 * arc{inverse}{end}({1 / y})"] = 3 * arc(y)
    other = {"observableId": "other", "observableFormula": "2 * x", "noiseFormula": 1}
    rows = [{"formula": formula} for formula in formulas]
    values, _ = values_seen(shoal, 2, sbml({"x": 0.4}, {}, []), rows, others=[other])
    assert dict(zip(formulas, values, strict=True)) == pytest.approx(formulas)


TURNOVER = ["> A: made", "A >: lost * A"]


def test_a_steady_measurement_after_pre_equilibration_remembers_it(shoal):
    # B keeps what it has once it is no longer exchanged. `made` is not set again, and so is the model's.
    model = sbml({"A": 0, "B": 0}, {"made": 2, "lost": 1, "open": 1}, [*TURNOVER, "> B: open * (A - B)"])
    where = {"preequilibrationConditionId": "before", "simulationConditionId": "after"}
    values, gradient = values_seen(
        shoal,
        1,
        model,
        [where | {"formula": f, "time": time} for f in ("A", "B", "made") for time in ("inf", 1)],
        [estimated("lost", 0.5)],
        condition=[{"conditionId": "before", "made": 3, "open": 1}, {"conditionId": "after", "open": 0}],
    )
    a = 4 + 2 * np.exp(-0.5)
    assert values == pytest.approx([4, a, 6, 6, 2, 2], rel=1e-6)
    assert gradient["lost"] == pytest.approx(4 * 8 + a * (8 + 6 * np.exp(-0.5)) + 2 * 6 * 12, rel=1e-5)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_steady_measurement_comes_after_every_change(shoal, mode):
    model = sbml({"A": 0, "B": 0}, {"made": 1, "lost": 1}, [*TURNOVER, "> B: lost * A if time < 5000 else 0"])
    rows = [{"formula": f, "time": "inf", "experimentId": "e"} for f in ("A", "B", "time > 1e9")]
    values_seen(
        shoal,
        2,
        model,
        rows,
        [estimated("lost", 0.5)],
        condition=[{"conditionId": "more", "targetId": "made", "targetValue": "made + 2"}],
        experiment=[
            {"experimentId": "e", "time": 0},
            {"experimentId": "e", "time": 3000, "conditionId": "more"},
        ],
    )
    gradient = checked(shoal, "petab/problem.yaml", f"--gradient={mode}")["gradient"]
    b = 3000 + 3 * 2000 - 6
    assert list(gradient.values()) == pytest.approx([6 * 12 - b * 12, 6, b, 1], rel=1e-5)


def test_a_mapped_local_parameter_a_conversion_factor_and_several_arguments(shoal):
    local = '<listOfLocalParameters><localParameter id="k" value="9"/></listOfLocalParameters></kineticLaw>'
    formula = mathml("max(1, 2, A) + rem(-7, 2) + quotient(7, 2)")
    rule = f'<assignmentRule variable="z">{formula}</assignmentRule>'
    model = sbml(
        {"A": 8}, {"k": 5, "half": 0.5, "z": 0}, ["A >: k * A"], f"<listOfRules>{rule}</listOfRules>"
    )
    values, _ = values_seen(
        shoal,
        2,
        model.replace("</kineticLaw>", local).replace(
            '<model id="m"', '<model id="m" conversionFactor="half"'
        ),
        [{"formula": name} for name in ("A", "k", "z")],
        [estimated("rate", 2)],
        mapping=[{"petabEntityId": "rate", "modelEntityId": "r1.k"}],
    )
    assert values == pytest.approx([8 / np.e, 5, 8 / np.e + 2], rel=1e-6)


def test_optimize_takes_each_prior_on_its_parameters_scale(shoal):
    prior = {"objectivePriorType": "parameterScaleNormal", "objectivePriorParameters": "1;0.3"}
    noise = {"observableTransformation": "log10", "noiseFormula": 0.3}
    problem = write_problem(
        shoal.folder / "petab",
        1,
        sbml({"A": 1}, {}, ["A >: A"]),
        parameter=[estimated("a", 1) | prior, estimated("b", 1)],
        condition=[{"conditionId": "c"}],
        observable=[{"observableId": f"seen_{p}", "observableFormula": p} | noise for p in "ab"],
        measurement=[
            {"observableId": f"seen_{p}", "simulationConditionId": "c", "time": 1, "measurement": 4}
            for p in "ab"
        ],
    )
    shoal("optimize", problem, "--seed=1")
    estimates = {row["variable"]: row["estimate"] for row in shoal.table("problem.run/summary.csv")}
    assert estimates == pytest.approx({"a": np.sqrt(40), "b": 4}, rel=1e-6)
    assert checked(shoal, problem)["log_likelihood"] == pytest.approx(
        2 * stats.lognorm(0.3 * np.log(10)).logpdf(4)
    )


def test_a_large_stiff_problem_has_the_gradient_of_its_differences(shoal):
    from shoal import log_density

    density = log_density(cascade(shoal.folder / "petab"), rtol=1e-9)
    with (shoal.folder / "petab/parameters.tsv").open() as file:
        point = np.array([float(row["nominalValue"]) for row in csv.DictReader(file, delimiter="\t")])
    assert len(point) == 113
    steps = point * np.random.default_rng(1).normal(0, 1e-4, (3, len(point)))
    values, gradients = density(np.vstack([point, point + steps, point - steps]), prior=False)
    assert steps @ gradients[0] == pytest.approx((values[1:4] - values[4:]) / 2, rel=1e-4)


@needs_reference
def test_boehm_is_fitted_from_random_starts(shoal):
    (problem,) = REFERENCE.glob("petab-benchmark/Boehm*/*.yaml")
    shoal("optimize", problem, "-o", "model.run", "--seed=1", status=3)
    assert shoal.record()["log_likelihood"] == pytest.approx(-138.222, abs=1e-3)


def test_the_case_of_a_heading_changes_nothing(shoal):
    folder = shutil.copytree(ROOT / "examples/petab", shoal.folder / "petab")
    before = checked(shoal, folder / "problem.yaml")
    for path in (folder / "measurements.tsv", folder / "parameters.tsv"):
        header, rows = path.read_text().split("\n", 1)
        path.write_text(f"{header.upper()}\n{rows}")
    assert checked(shoal, folder / "problem.yaml") == before
