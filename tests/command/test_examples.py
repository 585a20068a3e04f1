"""Runs the commands of docs/examples.md as they are written, and checks what the page says of them."""

import re
import shlex

import numpy as np
import pytest
from conftest import ROOT, as_csv
from scipy.integrate import solve_ivp

SECTIONS = dict(
    re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", (ROOT / "docs/examples.md").read_text(), re.M | re.S)
)


@pytest.fixture
def follow(shoal):
    def run(title):
        (shoal.folder / "examples").symlink_to(ROOT / "examples")
        for command in re.findall(r"^shoal (.*)", SECTIONS[title].replace("\\\n", ""), re.M):
            shoal(*shlex.split(command, comments=True), *([] if "compare" in command else ["--seed=1"]))

    return run


def assert_recovers(summary, **truth):
    for name, value in truth.items():
        row = summary[name]
        assert row.get("mean", row.get("estimate")) == pytest.approx(
            value, abs=4 * row.get("sd", row.get("std_error"))
        ), name


def test_lotka_volterra(shoal, follow):
    follow("An ensemble")
    assert shoal.summary("lotka_volterra.run")["d"]["mean"] == pytest.approx(10, abs=4.5 * np.sqrt(20 / 1e5))
    prey = shoal.band("u", "lotka_volterra.run")
    assert (len(prey["time"]), prey["sd"][0]) == (101, 0)
    assert prey["q5"].min() > 0


def test_pendulum(shoal, follow):
    follow("A pendulum, three ways")
    for run in ("optimum.run", "approximate.run", "pendulum.run"):
        assert_recovers(shoal.summary(run), length=1.3, friction=0.25, sigma=0.05)


def test_energy(shoal, follow):
    follow("Energy over long times")

    def growth(run, exact):
        """The largest error in the last tenth of the time, over that in the first."""
        errors = abs(shoal.band("energy", run)["mean"] - exact)
        return errors[-100:].max() / errors[:100].max()

    for name, exact in (("oscillator", 0.5), ("kepler", -0.5)):
        assert growth(f"{name}-tsit5.run", exact) > 5
        assert growth(f"{name}-symplectic.run", exact) < 1.5


def test_regression(shoal, follow):
    follow("A regression, a prediction and a comparison")
    assert_recovers(shoal.summary("dose_response.run"), baseline=10, emax=80, ec50=5, hill=1.4, sigma=4)
    dose, band = np.array([2, 20, 200]), shoal.band("effect", "dose_response.predict.run")
    assert np.all(abs(band["mean"] - 10 - 80 / (1 + (5 / dose) ** 1.4)) < 4 * band["sd"])
    assert shoal.table("compare.run/compare.csv")[0]["probability"] > 0.999


def test_influenza(shoal, follow):
    follow("An outbreak")
    assert 3.2 < shoal.summary("influenza.run")["R0"]["mean"] < 4
    assert shoal.record("influenza.predict.run")["predictions"]["in_bed"]["coverage"] >= 12 / 14


def test_seir(shoal, follow):
    follow("Weekly cases and an intervention")
    assert_recovers(shoal.summary("seir.run"), R0=2.6, onset=45, reduction=0.7)
    peak = {run: shoal.band("expected", run)["q50"].max() for run in ("seir.run", "unchecked.run")}
    assert peak["unchecked.run"] > 3 * peak["seir.run"]


def test_enzyme(shoal, follow):
    follow("Stiff kinetics")
    assert shoal.record("enzyme.run")["settings"]["stiff"]
    assert_recovers(shoal.summary("enzyme.run"), kcat=12, Km=40, decay=0.002)


def test_oral_dosing(shoal, follow):
    follow("Repeated doses, and values below a limit")
    assert_recovers(shoal.summary("oral.run"), ka=1.1, CL=6, V=35, delay=0.4)
    troughs = shoal.band("C", "oral.predict.run")
    assert troughs["mean"][4] == pytest.approx(troughs["mean"][5], rel=1e-3)


def test_population(shoal, follow):
    follow("A population")
    truth = {
        "ka": 1.2,
        "tv_CL": 4,
        "tv_V": 40,
        "omega[1]": 0.3,
        "omega[2]": 0.2,
        "Rho[1,2]": 0.6,
        "sigma": 0.1,
    }
    assert_recovers(shoal.summary("population.run"), **truth)
    band = shoal.band("obs.DV", "population.predict.run")
    assert band["q50"][band["ID"] == "light"][2] > 2 * band["q50"][band["ID"] == "heavy"][2]


def test_ages(shoal, follow):
    follow("Age groups")
    assert_recovers(
        shoal.summary("ages.run"), q=0.05, E0=20, **{"susceptibility[1]": 0.5, "susceptibility[4]": 1.4}
    )
    shoal("predict", "ages.run")


def test_random_walk(shoal, follow):
    follow("A reproduction number that changes weekly")
    assert_recovers(shoal.summary("random_walk.run"), **{"R[2]": 1.8, "R[8]": 0.8, "R[13]": 1.3})


def test_growth(shoal, follow):
    follow("A plate of growth curves")
    rates = [row for row in shoal.table("growth.run/summary.csv") if row["variable"] == "rate"]
    for row, rate in zip(rates, np.linspace(0.3, 0.8, 24), strict=True):
        assert_recovers({"rate": row}, rate=rate)


def test_network(shoal, follow):
    follow("A curve of unknown form")
    sds = shoal.band("f", "network.predict.run")["sd"]
    assert min(sds[0], sds[-1]) > 5 * max(sds[5:12])
    r = np.random.default_rng(1)
    x = r.uniform(-2, 2, 2000)
    shoal.write("", as_csv(x=x, y=np.sin(2 * x) + 0.3 * x + r.normal(0, 0.2, 2000)))
    shoal("predict", "network.run", "data.csv", "-o", "fresh")
    # The noise's sd, from 100 values, is known to 7%, which moves the coverage by 0.025.
    assert shoal.record("fresh")["predictions"]["y"]["coverage"] == pytest.approx(0.9, abs=0.075)


def test_neural_ode(shoal, follow):
    follow("A neural ODE")
    times = shoal.band("u", "neural_ode.run")["time"]
    u, v = solve_ivp(
        lambda _, y: [(1.3 - 0.9 * y[1]) * y[0], (0.8 * y[0] - 1.8) * y[1]],
        (0, 6),
        [1, 1.5],
        t_eval=times,
        rtol=1e-9,
    ).y
    for name, truth in (("eaten", 0.9 * u * v), ("born", 0.8 * u * v)):
        band = shoal.band(name, "neural_ode.run")
        assert np.mean((band["q5"] < truth) & (truth < band["q95"])) >= 0.8
