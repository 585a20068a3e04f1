"""`shoal optimize`, against linear algebra, SciPy and NIST's certified values."""

import numpy as np
import pytest
from conftest import as_csv, needs_reference
from scipy import optimize

from bench import nist

X = np.arange(1.0, 9)
Y = np.array([1.2, 2.9, 3.1, 5.5, 5.4, 7.9, 8.1, 8.8])
LINE = as_csv(x=X, y=Y, sd=X / 4)


def fit(shoal, model, data, *options, **keywords):
    shoal("optimize", *shoal.write(model, data), "--seed=1", *options, **keywords)
    return {name: [row["estimate"], row["std_error"]] for name, row in shoal.summary().items()}


def test_weighted_least_squares_with_a_report(shoal):
    model = "data x, sd\na, b ~ normal(0, 0.1)\nobserve y ~ normal(a + b * x, sd)\nreport both = a + b"
    design = np.stack([X**0, X], axis=1) / (X / 4)[:, None]
    for objective, prior in (("mle", 0), ("map", 100)):
        covariance = np.linalg.inv(design.T @ design + prior * np.eye(2))
        mean = covariance @ design.T @ (Y / (X / 4))
        result = fit(shoal, model, LINE, "--objective", objective)
        for name, weights in {"a": [1, 0], "b": [0, 1], "both": [1, 1]}.items():
            assert result[name] == pytest.approx([mean @ weights, np.sqrt(covariance @ weights @ weights)])


def test_the_map_is_on_the_scale_written(shoal):
    rate = fit(shoal, "r ~ gamma(3, rate = 2)\nobserve y ~ poisson(r)", "y\n4\n")["r"]
    assert rate == pytest.approx([2, 2 / np.sqrt(6)])


def test_an_equation_agrees_with_scipy(shoal):
    model = "top, k ~ lognormal(0, 2)\nx(0) = 0\nx' = k * (top - x)\nobserve y ~ normal(x, 0.5)"
    expected, _ = optimize.curve_fit(
        lambda t, a, k: a * -np.expm1(-k * t), X, Y, [20, 0.1], xtol=1e-14, ftol=1e-14
    )
    result = fit(shoal, model, as_csv(time=X, y=Y), "--objective=mle")
    assert [result["top"][0], result["k"][0]] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("prior", ["flat() in (2, inf)", "uniform(2, 5)", "normal(0, 9) in (2, 5)"])
def test_an_estimate_at_a_bound_has_no_standard_error(shoal, prior):
    result = fit(shoal, f"data x\na ~ flat()\nb ~ {prior}\nobserve y ~ normal(a + b * x, 1)", LINE)
    assert result["b"] == pytest.approx([2, np.nan], nan_ok=True, rel=0)
    assert result["a"] == pytest.approx([np.mean(Y - 2 * X), 8**-0.5])


@pytest.mark.parametrize("prior", ["flat()", "lognormal(0, 1)"])
@pytest.mark.parametrize("slope", ["a * b", "a + b", "a / b"])
def test_parameters_that_only_count_together_are_not_identified(shoal, prior, slope):
    model = f"data x\na, b ~ {prior}\nc ~ flat()\nreport s = {slope}\nobserve y ~ normal(c + s * x, 1)"
    result = fit(shoal, model, LINE, "--objective=mle", status=3)
    assert "Not identified: 'a', 'b'." in shoal.record()["problems"][0]
    assert np.isnan([result["a"][1], result["b"][1]]).all()
    assert result["s"] == pytest.approx([np.polyfit(X, Y, 1)[0], 42**-0.5], rel=1e-4)


def test_distinct_optima_are_listed_with_their_starts(shoal):
    fit(shoal, "x ~ normal(0.25, 2)\nobserve y ~ normal(x^2, 0.01)", "y\n4\n", "--starts=40")
    optima = shoal.table("model.run/optima.csv")
    assert [row["x"] for row in optima] == pytest.approx([2, -2], abs=1e-4)
    assert sum(row[".starts"] for row in optima) == 40


def test_a_start_chooses_among_equal_optima(shoal):
    for sign in (1, -1):
        result = fit(shoal, "x ~ normal(0, 2)\nobserve y ~ normal(x^2, 0.01)", "y\n4\n", f"--init=x={sign}")
        assert result["x"][0] == pytest.approx(2 * sign, abs=1e-4)


def test_a_median_is_found_at_its_corner(shoal):
    assert fit(shoal, "m ~ flat()\nobserve y ~ laplace(m, 1)", "y\n1\n2.5\n9\n")["m"] == pytest.approx(
        [2.5, np.nan], nan_ok=True
    )


def test_an_objective_without_a_maximum_is_flagged(shoal):
    model = "data x\nb ~ flat()\nobserve y ~ bernoulli(inv_logit(b * x))"
    assert np.isnan(fit(shoal, model, "x,y\n-1,0\n1,1\n", status=3)["b"][1])


def test_a_failed_solve_is_never_the_best_point(shoal):
    model = "k ~ uniform(0, 3)\nx(0) = 1\nx' = k * x^2\nobserve y ~ normal(x, 1)"
    assert fit(shoal, model, "time,y\n1,10\n")["k"] == pytest.approx([0.9, 0.01], rel=1e-4)


def test_a_free_group_scale_is_refused(shoal):
    files = shoal.write("s ~ exponential(rate = 1)\na ~ normal(0, s)\nobserve y ~ normal(a, 1)", "y\n1\n")
    assert "shoal sample" in shoal("optimize", *files, status=2).stderr


@needs_reference
@pytest.mark.parametrize("start", [0, 1])
def test_nists_certified_estimates(tmp_path, start):
    fits = {p.name: nist.fit(p, nist.NOISES[0], start, ["--seed=1"], tmp_path) for p in nist.problems()}
    assert sum(digits >= 6 for digits, _ in fits.values()) >= 25, fits
