"""Runs the commands of docs/examples.md as they are written, and checks what the page says of them."""

import re
import shlex

import numpy as np
import pytest
from conftest import ROOT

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
