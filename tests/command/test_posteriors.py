"""Whole fits against known answers: a quick part of the hard suite, and what must be flagged."""

import functools

import pytest
from conftest import needs_reference

from bench.hard import posteriordb, suite
from bench.hard.targets import TARGETS

load = functools.cache(suite.load)
PROPER = [name for name in TARGETS if not name.startswith("improper")]
PROPER += [
    pytest.param(name, marks=needs_reference) for name in posteriordb.MODELS if name != "soil_incubation"
]


@pytest.mark.parametrize("name", PROPER)
def test_right_and_unflagged(name):
    for seed in (1, 2):
        outcome = suite.fit(load(name), seed)
        assert outcome.grade() == "right", (outcome.quantile_error(), outcome.record["problems"])
        assert not outcome.evidence_error() > 0.1


@needs_reference
def test_the_soil_model_is_right_unless_it_is_flagged():
    """About one run in ten is flagged for divergences, so three in a row would be a fault."""
    grades = (suite.fit(load("soil_incubation"), seed).grade() for seed in (1, 2, 3))
    assert next((grade for grade in grades if grade != "flagged"), "flagged") == "right"


@pytest.mark.parametrize("name", [name for name in TARGETS if name.startswith("improper")])
def test_an_improper_posterior_is_flagged(name):
    for seed in (1, 2):
        assert "improper" in suite.fit(load(name), seed).record["problems"][0]


@needs_reference
def test_lynx_hare_on_twenty_seeds_within_its_budget():
    outcomes = [suite.fit(load("lotka_volterra"), seed) for seed in range(1, 21)]
    assert [outcome.grade() for outcome in outcomes] == ["right"] * 20
    assert max(outcome.evaluations() for outcome in outcomes) <= 90_000
    assert (
        min(row[ess] for o in outcomes for row in o.summary.values() for ess in ("ess_bulk", "ess_tail"))
        >= 4000
    )


@needs_reference
@pytest.mark.parametrize(
    "options", ["--method nuts", "--method mh", "--chains 64", "--chains 3", "--chains 4 --draws 2000"]
)
def test_lynx_hare_in_other_ways(options):
    outcome = suite.fit(load("lotka_volterra"), 1, options.split())
    assert outcome.grade() == "right"
    assert (outcome.record["gradients"]["sampling"] == 0) == ("mh" in options)


def test_a_loose_tolerance_is_tightened_unasked():
    outcome = suite.fit(load("oscillator"), 1, ["--rtol", "1e-2"])
    assert outcome.grade() == "right"
    assert outcome.record["settings"]["rtol"] < 1e-2


@pytest.mark.parametrize(("chains", "draws"), [(4, 10), (1, 1)])
def test_too_few_draws_are_flagged(shoal, chains, draws):
    run = shoal.sample(shoal.example("lynx_hare"), f"--chains={chains}", f"--draws={draws}", status=3)
    assert (run["settings"]["chains"], run["settings"]["draws"]) == (chains, draws)
    assert not any("solver" in problem for problem in run["problems"])
    assert any("Too few effective draws" in problem for problem in run["problems"])


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("k ~ normal(0, 1)\nx(0) = 1\nx' = k * x^2\nobserve y ~ normal(1 / x, 10)", "step_underflow"),
        ("k ~ normal(1, 1)\nobserve y ~ normal(sqrt(k), 10)", "undefined_density"),
    ],
)
def test_failures_that_cut_the_posterior_are_flagged(shoal, model, cause):
    run = shoal.sample(shoal.write(model, "time,y\n1,0.5\n"), status=3)
    assert run["failed_solves"][cause] > 0
    assert any("cut off" in problem for problem in run["problems"])


def test_a_likelihood_with_an_edge_is_not_a_failure(shoal):
    run = shoal.sample(
        shoal.write("top ~ flat() in (0, inf)\nobserve y ~ uniform(0, top)", "y\n" + "0.5\n" * 9 + "1\n")
    )
    top = run["summary"]["top"]
    assert top["mean"] == pytest.approx(9 / 8, abs=4.5 * top["mcse_mean"])


def test_set_fixes_a_parameter_and_init_finds_a_small_region(shoal):
    files = shoal.write("a, b ~ normal(0, 1000)\nobserve y ~ uniform(a + b - 0.001, a + b + 0.001)", "y\n5\n")
    assert "--init" in shoal("sample", *files, "--set=b=2", "--seed=1", status=2).stderr
    summary = shoal.sample(files, "--set=b=2", "--init=a=3")["summary"]
    assert list(summary) == ["a"]
    assert summary["a"]["sd"] == pytest.approx(0.002 / 12**0.5, rel=0.05)


def test_the_influenza_example_agrees_with_cmdstan(shoal):
    """The sd and quantiles are those of 40,000 draws, from bench/peers/posteriors.py."""
    cmdstan = {
        "beta": (0.1068, 1.6907, 1.8587, 2.0401),
        "gamma": (0.03925, 0.46397, 0.52303, 0.59236),
        "I0": (0.2792, 0.2595, 0.5383, 1.1115),
        "size": (7.946, 4.735, 11.419, 28.253),
    }
    summary = shoal.sample(shoal.example("influenza"))["summary"]
    for name, (sd, *quantiles) in cmdstan.items():
        assert [summary[name][q] for q in ("q5", "q50", "q95")] == pytest.approx(quantiles, abs=0.25 * sd)


def test_the_dose_response_example_recovers_what_made_its_data(shoal):
    summary = shoal.sample(shoal.example("dose_response"))["summary"]
    for name, true in {"baseline": 10, "emax": 80, "ec50": 5, "hill": 1.4, "sigma": 4}.items():
        assert summary[name]["mean"] == pytest.approx(true, abs=4 * summary[name]["sd"])
