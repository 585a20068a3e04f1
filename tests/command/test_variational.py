"""`shoal variational`, against exact posteriors and `sample`."""

import arviz
import numpy as np
import pytest
from conftest import as_csv
from scipy import stats

X = np.linspace(0.78, 1.22, 12)
Y = np.sin(9 * X)
LINE = "data x\na, b ~ normal(0, 30)\nobserve y ~ normal(a + b * x, 1)", as_csv(x=X, y=Y)
DESIGN = np.stack([X**0, X], axis=1)
COVARIANCE = np.linalg.inv(DESIGN.T @ DESIGN + np.eye(2) / 900)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_full_rank_recovers_a_correlated_normal_and_its_evidence(shoal, seed):
    assert COVARIANCE[0, 1] / np.sqrt(COVARIANCE.diagonal().prod()) < -0.99
    shoal("variational", *shoal.write(*LINE), "--seed", seed)
    posterior = arviz.from_netcdf(shoal.folder / "model.run/draws.nc").posterior
    draws = posterior.to_array().to_numpy().reshape(2, -1)
    assert np.cov(draws) == pytest.approx(COVARIANCE, rel=0.03)
    assert draws.mean(axis=1) == pytest.approx(COVARIANCE @ DESIGN.T @ Y, abs=0.02)
    evidence = stats.multivariate_normal(cov=900 * DESIGN @ DESIGN.T + np.eye(12)).logpdf(Y)
    assert shoal.record()["elbo"] == pytest.approx(evidence, abs=0.05)
    assert shoal.table("model.run/elbo.csv")[-1]["elbo"] == pytest.approx(evidence, abs=0.05)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_mean_field_on_it_has_the_conditional_sds_and_is_flagged(shoal, seed):
    shoal("variational", *shoal.write(*LINE), "--family=meanfield", "--seed", seed, status=3)
    assert shoal.record()["pareto_k"] > 0.7
    assert shoal.summary()["a"]["sd"] == pytest.approx(12**-0.5, rel=0.1)


def test_mean_field_passes_where_it_is_right(shoal):
    files = shoal.write(
        "a, b ~ normal(0, 1)\nobserve y ~ normal(a, 1)\nobserve z ~ normal(b, 1)", "y,z\n2,4\n"
    )
    shoal("variational", *files, "--family=meanfield", "--seed=1")
    assert [shoal.summary()["b"][key] for key in ("mean", "sd")] == pytest.approx([2, 0.5**0.5], rel=0.02)


def test_the_fit_ignores_the_densitys_constant(shoal):
    results = []
    for far in (0, 1000):
        model = f"r ~ gamma(3, rate = 1)\nobserve y ~ poisson(r)\nobserve y ~ normal({far}, 1)"
        shoal("variational", *shoal.write(model, "y\n30\n"), "--seed=1")
        results.append([len(shoal.table("model.run/elbo.csv")), shoal.summary()["r"]["mean"]])
    assert results[0] == pytest.approx(results[1], rel=1e-3)


def test_lynx_hare_agrees_with_sampling(shoal):
    files = shoal.example("lynx_hare")
    sampled = shoal.sample(files)
    for seed in (1, 2, 3):
        shoal("variational", *files, "--seed", seed)
        for name, row in sampled["summary"].items():
            assert shoal.summary()[name]["mean"] == pytest.approx(row["mean"], abs=0.2 * row["sd"])
        assert sampled["log_evidence"] - 1 < shoal.record()["elbo"] < sampled["log_evidence"]


@pytest.mark.parametrize(
    "model",
    [
        "x ~ normal(0.25, 2)\nobserve y ~ normal(x^2, 0.1)",
        "x ~ cauchy(0, 1)\nobserve y ~ normal(0, 1)",
        "a, b ~ normal(0, 3)\nobserve y ~ normal(b - a^2, 0.1)",
        "a, b ~ flat()\nobserve y ~ normal(a + b, 1)",
    ],
)
def test_two_modes_heavy_tails_a_curved_ridge_and_no_posterior_are_flagged(shoal, model):
    shoal("variational", *shoal.write(model, "y\n4\n"), "--seed=1", status=3)
    assert shoal.record()["problems"]
