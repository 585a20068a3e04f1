"""Networks, against NumPy and against posteriors that are known."""

import re

import arviz
import numpy as np
import pytest
from conftest import as_csv
from scipy import special, stats

ACTIVATIONS = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "softplus": lambda x: np.logaddexp(x, 0),
    "gelu": lambda x: x * special.ndtr(x),
}
CURVE = "data x\nnet = mlp({}) ~ normal(0, 1)\nreport f = net(x)\nobserve y ~ normal(f, 0.3)"


def curve_data(count, seed=1):
    r = np.random.default_rng(seed)
    x = np.sort(r.uniform(-2, 2, count))
    return x, np.sin(2 * x) + r.normal(0, 0.3, count)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_network_is_numpys_in_value_and_gradient(shoal, activation):
    r = np.random.default_rng(1)
    x, y = r.normal(size=(2, 7))
    shapes = {"W1": (20, 2), "b1": (20,), "W2": (20, 20), "b2": (20,), "W3": (2, 20), "b3": (2,)}
    weights = {name: r.normal(0, 0.4, shape) for name, shape in shapes.items()}
    files = shoal.write(
        f"data x\nh = 20\nnet = mlp(2, h, h, 2, activation = {activation}) ~ student_t(4, 0, 2)\n"
        "observe y ~ normal(net(x, x^2)[1], exp(net(x, x^2)[2]))",
        as_csv(x=x, y=y),
    )

    def log_likelihood(w):
        units = np.c_[x, x**2]
        for layer in "12":
            units = ACTIVATIONS[activation](units @ w["W" + layer].T + w["b" + layer])
        mean, log_sd = (units @ w["W3"].T + w["b3"]).T
        return stats.norm.logpdf(y, mean, np.exp(log_sd)).sum()

    def named(w):
        return {
            f"net.{name}[{','.join(str(k + 1) for k in at)}]": value
            for name in w
            for at, value in np.ndenumerate(w[name])
        }

    result = shoal.check(files, **named(weights))
    assert result["log_likelihood"] == pytest.approx(log_likelihood(weights), rel=1e-12)
    assert result["log_prior"] == pytest.approx(stats.t.logpdf(list(named(weights).values()), 4, 0, 2).sum())
    step = {name: r.normal(0, 1e-7, shape) for name, shape in shapes.items()}
    up, down = (log_likelihood({k: weights[k] + sign * step[k] for k in step}) for sign in (1, -1))
    assert sum(result["gradient"][k] * v for k, v in named(step).items()) == pytest.approx(
        (up - down) / 2, rel=1e-6
    )


def test_the_posterior_of_a_small_network_is_that_of_importance_sampling(shoal):
    x, y = np.array([-1, 0, 1, 2.0]), np.array([-0.5, 0.6, 0.4, 1])
    files = shoal.write(
        "s ~ lognormal(0, 0.3)\n" + CURVE.format("1, 3, 1").replace("(0, 1)", "(0, s)"), as_csv(x=x, y=y)
    )
    shoal.sample(files)
    r = np.random.default_rng(1)
    s = r.lognormal(0, 0.3, 2_000_000)
    w = s * r.normal(size=(10, len(s)))
    f = np.array([(np.tanh(w[:3] * one + w[3:6]) * w[6:9]).sum(0) + w[9] for one in x])
    weights = np.exp(-0.5 * (((f.T - y) / 0.3) ** 2).sum(1))
    means = np.average(f, 1, weights)
    sds = np.sqrt(np.average((f.T - means) ** 2, 0, weights))
    error = 4.5 * np.sqrt(1 / 4000 + (weights**2).sum() / weights.sum() ** 2)
    assert (shoal.band("f")["mean"] - means) / sds == pytest.approx(0, abs=error)
    assert shoal.band("f")["sd"] == pytest.approx(sds, rel=error)
    row = shoal.summary()["s"]
    assert row["mean"] == pytest.approx(np.average(s, 0, weights), abs=error * row["sd"])


def test_weights_are_saved_as_arrays_and_not_printed(shoal):
    x, y = curve_data(10)
    printed = shoal(
        "sample",
        *shoal.write("report at_0 = net(0)\n" + CURVE.format("1, 4, 1"), as_csv(x=x, y=y)),
        "--seed=1",
    ).stdout
    assert "at_0" in printed and "net.W" not in printed + shoal("summary", "model.run").stdout
    posterior = arviz.from_netcdf(shoal.folder / "model.run/draws.nc").posterior
    assert posterior["net.W2"].shape[2:] == (1, 4)
    units = np.tanh(posterior["net.b1"].values) * posterior["net.W2"].values[:, :, 0]
    assert posterior.at_0.values == pytest.approx(units.sum(2) + posterior["net.b2"].values[..., 0])


def test_too_short_a_run_is_flagged_by_what_the_weights_mean(shoal):
    x, y = curve_data(30)
    problems = shoal.sample(shoal.write(CURVE.format("1, 4, 1"), as_csv(x=x, y=y)), "--draws=3", status=3)[
        "problems"
    ]
    assert re.search(r"for (f|the log-likelihood of y) at data.csv:\d+", " ".join(problems))


def test_a_network_beside_group_effects(shoal):
    x, y = curve_data(60)
    group = np.arange(60) % 3
    model = "e[id] ~ normal(0, 1)\n" + CURVE.format("1, 6, 1").replace("normal(f,", "normal(f + e[id],")
    summary = shoal.sample(shoal.write(model, as_csv(id=group, x=x, y=y + group)), "--ess=1000")["summary"]
    assert summary["e[2]"]["mean"] - summary["e[0]"]["mean"] == pytest.approx(2, abs=4.5 * 0.3 / np.sqrt(10))


@pytest.mark.parametrize(("command", "status"), [("optimize", 0), ("variational --family=meanfield", 3)])
def test_a_large_network_finds_the_curve_in_sorted_rows(shoal, command, status):
    x, y = curve_data(1500)
    shoal(
        *command.split(),
        *shoal.write(CURVE.format("1, 14, 14, 1"), as_csv(x=x, y=y)),
        "--seed=1",
        status=status,
    )
    assert np.sqrt(np.mean((shoal.band("f")["mean"] - np.sin(2 * x)) ** 2)) < 0.08


def test_minibatches_of_series_give_the_fit_of_all_the_data(shoal):
    r = np.random.default_rng(1)
    time = r.uniform(0, 2, 400)
    data = as_csv(id=np.arange(400) // 2, time=time, y=np.exp(-0.7 * time) + r.normal(0, 0.1, 400))
    files = shoal.write(
        "series id\nk ~ lognormal(0, 1)\nx(0) = 1\nx' = -k * x\nobserve y ~ normal(x, 0.1)", data
    )
    exact = shoal.sample(files)["summary"]["k"]
    shoal("variational", *files, "--batch=20", "--seed=1")
    assert shoal.summary()["k"]["mean"] == pytest.approx(exact["mean"], abs=0.2 * exact["sd"])
    assert shoal.summary()["k"]["sd"] == pytest.approx(exact["sd"], rel=0.15)


def test_simulate_draws_the_weights_from_their_prior(shoal):
    shoal("simulate", *shoal.write(CURVE.format("1, 1"), "x\n0\n2\n"), "--trajectories=40000", "--seed=1")
    assert shoal.band("f")["sd"] == pytest.approx(np.sqrt([1, 5]), rel=4.5 / np.sqrt(80000))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("net = mlp(1, 4, 1)", "a prior for the weights"),
        ("net = mlp(1, 0, 1) ~ normal(0, 1)", "at least 1 unit"),
        ("net = mlp(4) ~ normal(0, 1)", "the sizes of its input"),
        ("net = mlp(2, 4, 1) ~ normal(0, 1)", "takes 2 inputs, not 1"),
        ("net = mlp(1, 4, 2) ~ normal(0, 1)", "pick one, as in net(x)[1]"),
        ("net = mlp(1, 4, 1, activation = sigmoid) ~ normal(0, 1)", "gelu, relu, softplus, tanh"),
        ("net = mlp(1, 4, 1, relu) ~ normal(0, 1)", "write activation = relu"),
        ("net = mlp(1, 4, 1) ~ flat()", "proper prior"),
        ("net = mlp(1, 200, 200, 1) ~ normal(0, 1)", "20000 parameters"),
    ],
)
def test_mistakes_are_named(shoal, line, message):
    files = shoal.write(f"data x\n{line}\nobserve y ~ normal(net(x), 1)")
    assert message in shoal("check", files[0], status=2).stderr


def test_predict_cannot_change_a_fitted_networks_size(shoal):
    x, y = curve_data(10)
    shoal.sample(shoal.write("h = 4\n" + CURVE.format("1, h, 1"), as_csv(x=x, y=y)))
    assert "sizes cannot change" in shoal("predict", "model.run", "--set=h=2", status=2).stderr
    shoal("predict", "model.run", "--set=net.W2=0", "--set=net.W1[2, 1]=0")
