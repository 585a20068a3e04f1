"""Parameters for each group, against exact posteriors, posteriordb, CmdStan and NONMEM."""

import os
from pathlib import Path

import arviz
import numpy as np
import pytest
from conftest import as_csv, needs_reference

from bench import scaling
from bench.hard import suite
from bench.hard.targets import Target
from bench.populations import MODELS

REFERENCE = Path(os.environ.get("SHOAL_REFERENCE_DIR", ""))
EFFECTS = {
    "centred": "theta[{0}] ~ normal(mu, tau)",
    "non-centred": "z[{0}] ~ normal(0, 1)\nreport theta[{0}] = mu + tau * z[{0}]",
}
POPULATION = (
    "data sigma\nmu ~ normal(0, 5)\ntau ~ cauchy(0, 5) in (0, inf)\nobserve y ~ normal(theta[{0}], sigma)\n"
)


@needs_reference
@pytest.mark.parametrize("form", EFFECTS)
def test_eight_schools_in_either_form(form):
    known = suite.load("eight_schools_noncentered")
    for seed in (1, 2, 3):
        target = Target((POPULATION + EFFECTS[form]).format("school"), known.data, known.truth)
        assert suite.fit(target, seed).grade() == "right"


@pytest.mark.parametrize("form", EFFECTS)
def test_groups_with_strong_and_weak_data_agree_with_quadrature(shoal, form):
    sigma = np.repeat([0.02, 30], [6, 60])
    y = np.random.default_rng(1).normal(2, np.hypot(1, sigma))
    run = shoal.sample(
        shoal.write((POPULATION + EFFECTS[form]).format("id"), as_csv(id=range(66), y=y, sigma=sigma))
    )
    mu, tau = np.meshgrid(np.linspace(-12, 15, 600), np.linspace(0.01, 25, 1200))
    variance = tau[..., None] ** 2 + sigma**2
    log_mass = -0.5 * ((y - mu[..., None]) ** 2 / variance + np.log(variance)).sum(-1) - mu**2 / 50
    weights = np.exp(log_mass - log_mass.max()) / (25 + tau**2)
    last = mu + (y[-1] - mu) * tau**2 / variance[..., -1]
    for name, values in {"mu": mu, "tau": tau, "theta[65]": last}.items():
        row = run["summary"][name]
        assert row["mean"] == pytest.approx(np.average(values, weights=weights), abs=4.5 * row["mcse_mean"])


def test_nested_and_crossed_effects_with_a_covariate_are_exact(shoal):
    random = np.random.default_rng(1)
    person, batch = np.arange(240) // 4, np.arange(240) % 3
    site, w, y = person // 10, np.sin(person), random.normal(0, 2, 240)
    model = """data w
slope ~ normal(0, 1)
s[site] ~ normal(0, 1)
p[person] ~ normal(s[site] + slope * w, 0.5)
b[batch] ~ normal(0, 2)
observe y ~ normal(p[person] + b[batch], 1)"""
    run = shoal.sample(shoal.write(model, as_csv(person=person, site=site, batch=batch, w=w, y=y)))
    design = np.column_stack([w, np.eye(6)[site], np.eye(60)[person] / 2, 2 * np.eye(3)[batch]])
    covariance = np.linalg.inv(design.T @ design + np.eye(70))
    mean = covariance @ design.T @ y
    for name, k, scale in (("slope", 0, 1), ("s[4]", 5, 1), ("b[2]", 69, 2)):
        row = run["summary"][name]
        assert row["mean"] == pytest.approx(scale * mean[k], abs=4.5 * row["mcse_mean"])
        assert row["sd"] == pytest.approx(scale * np.sqrt(covariance[k, k]), rel=0.05)


def test_no_chain_stays_where_a_correlation_nears_one(shoal):
    files = shoal.write((scaling.EXAMPLES / "population.shoal").read_text(), scaling.trial(100))
    summary = shoal.sample(files, "--draws=24")["summary"]
    for name, truth in (("sigma", 0.1), ("Rho[1,2]", 0.6), ("tv_V", 40)):
        assert summary[name]["mean"] == pytest.approx(truth, abs=4 * summary[name]["sd"])
    assert summary["sigma"]["sd"] == pytest.approx(0.1 / np.sqrt(2 * 300), rel=0.15)


def test_two_population_modes_are_flagged(shoal):
    model = (
        "m ~ normal(0, 3)\ns ~ lognormal(-2, 0.3)\ne[id] ~ normal(0, s)\nobserve y ~ normal(m^2 + e[id], 0.1)"
    )
    run = shoal.sample(shoal.write(model, as_csv(id=range(30), y=4 + np.sin(np.arange(30)) / 5)), status=3)
    assert "another mode" in run["problems"][0]


def test_known_and_new_groups_are_predicted(shoal):
    model = "e[id] ~ normal(10, 3)\nreport twice[id] = 2 * e[id]\nobserve y ~ normal(e[id], 0.1)"
    shoal.sample(shoal.write(model, "id,y\nb,1\n=a,5\n"))
    posterior = arviz.from_netcdf(shoal.folder / "model.run/draws.nc").posterior
    assert float(posterior.twice.sel(id="=a").mean()) == pytest.approx(10, abs=0.03)
    (shoal.folder / "new.csv").write_text("id\n=a\nc\n")
    assert "add --new id" in shoal("predict", "model.run", "new.csv", status=2).stderr
    shoal("predict", "model.run", "new.csv", "--new=id", "--seed=1")
    assert shoal.band("obs.y", "model.predict.run")["sd"] == pytest.approx([3, 3], rel=0.05)
    shoal("predict", "model.run", "--set=e[b]=7")
    assert shoal.band("obs.y", "model.predict.run")["mean"] == pytest.approx([7, 5], abs=0.02)


def test_the_people_of_a_new_site_are_new_too(shoal):
    model = "s[site] ~ normal(0, 4)\np[id] ~ normal(s[site], 3)\nobserve y ~ normal(p[id], 0.1)"
    person = np.arange(120) // 20
    y = 2.0 * person + np.random.default_rng(1).normal(0, 0.1, 120)
    shoal.sample(shoal.write(model, as_csv(site=person // 3, id=person, y=y)))
    assert "misspecified" not in shoal("predict", "model.run", "--new=site", "--seed=1").stdout
    assert shoal.band("obs.y", "model.predict.run")["sd"] == pytest.approx([5] * 120, rel=0.05)


def test_labels_that_run_together_are_refused(shoal):
    files = shoal.write("e[a, b] ~ flat()\nobserve y ~ normal(e[a, b], 1)", 'a,b,y\n"p,q",r,1\np,"q,r",2\n')
    assert "both be named" in shoal("check", *files, status=2).stderr


def test_effects_are_optimised_only_when_their_scale_is_fixed(shoal):
    files = shoal.write(
        "s ~ normal(0, 1) in (0, inf)\ne[id] ~ normal(0, s)\nobserve y ~ normal(e[id], 1)", "id,y\n1,4\n"
    )
    assert "degenerate" in shoal("optimize", *files, status=2).stderr
    shoal("optimize", *files, "--set=s=1")
    assert shoal.summary()["e[1]"] == pytest.approx({"estimate": 2, "std_error": 0.5**0.5})
    assert "'Rho[1,2]'" in shoal("optimize", *shoal.example("population"), status=2).stderr


def test_effects_in_equations_need_a_series_and_priors_a_steady_column(shoal):
    model = "data w\ne[id] ~ normal(w, 1)\nx(0) = e[id]\nx' = 0\nobserve y ~ normal(x, 1)"
    for rows, message in (
        ("1,1,1,0\n2,1,1,0", "'series id'"),
        ("1,1,1,0\n1,1,2,0", "'w' changes here within one 'id'"),
    ):
        assert message in shoal("check", *shoal.write(model, "id,time,w,y\n" + rows), status=2).stderr


@needs_reference
def test_phenobarbital(shoal):
    folder = REFERENCE / "pk/phenobarbital"
    files = shoal.write(MODELS["phenobarbital"], (folder / "data.csv").read_text())
    summary = shoal.sample(files)["summary"]
    estimates = [row["estimate"] for row in shoal.table(folder / "nonmem_estimates.csv")]
    names = ["THETA1", "THETA2", "THETA3", "sigma", "omega_CL", "omega_V"]
    nonmem = dict(zip(names, [*estimates[:3], *np.sqrt(estimates[3:6])], strict=True))
    for name, value in nonmem.items():
        assert summary[name]["q5"] < value < summary[name]["q95"], name

    for row in shoal.table(folder / "nonmem_individual.csv"):
        nonmem |= {f"eta_CL[{row['ID']:.0f}]": row["ETA(1)"], f"eta_V[{row['ID']:.0f}]": row["ETA(2)"]}
    (shoal.folder / "values.csv").write_text(as_csv(name=nonmem, value=nonmem.values()))
    (shoal.folder / "model.shoal").write_text(MODELS["phenobarbital"] + "report C = A / V")
    shoal("simulate", *files, "--set=@values.csv", "--trajectories=1")
    expected = [row["CIPREDI"] for row in shoal.table(folder / "nonmem_predictions.csv")]
    assert shoal.band("C")["mean"] == pytest.approx(expected, rel=1e-4)


@needs_reference
def test_theophylline(shoal):
    files = shoal.write(MODELS["theophylline"], (REFERENCE / "pk/theophylline/data.csv").read_text())
    clearance = shoal.sample(files)["summary"]["tv_CL"]
    assert (
        clearance["q5"]
        < shoal.table(REFERENCE / "pk/theophylline/nonmem_estimates.csv")[2]["estimate"]
        < clearance["q95"]
    )


@needs_reference
def test_warfarin(shoal):
    summary = shoal.sample(shoal.write(MODELS["warfarin"], (REFERENCE / "pk/warfarin/data.csv").read_text()))[
        "summary"
    ]
    estimates = shoal.table(REFERENCE / "pk/warfarin/nonmem_estimates.csv")
    for name, row in zip(("tv_CL", "tv_V", "tv_ka", "lag"), estimates, strict=False):
        assert summary[name]["q5"] < row["estimate"] < summary[name]["q95"], name
