"""Arrays and correlated priors, against NumPy and SciPy."""

import numpy as np
import pytest
from conftest import as_csv
from scipy import integrate, special, stats

from bench.scaling import age_model


def test_a_64_state_age_model_agrees_with_scipy(shoal):
    model, contacts, data = age_model(16)
    (shoal.folder / "contacts.csv").write_text(contacts)
    matrix = np.loadtxt(shoal.folder / "contacts.csv", delimiter=",")
    files = shoal.write(model, data)
    rows = shoal.table("data.csv")

    def log_likelihood(q, latent):
        def slope(_, y):
            s, e, i, _ = y.reshape(4, 16)
            return np.concatenate(
                [-q * s * (matrix @ i), q * s * (matrix @ i) - e / latent, e / latent - i / 4, i / 4]
            )

        start = np.concatenate([np.ones(16), np.eye(16)[0] / 1000, np.zeros(32)])
        y = integrate.solve_ivp(slope, (0, 60), start, dense_output=True, rtol=1e-11, atol=1e-13).sol
        return sum(stats.norm.logpdf(r["y"], y(r["time"])[31 + int(r["age"])], 0.05) for r in rows)

    result = shoal.check(files, q=0.05, latent=3)
    assert len(result["states"]) == 64
    assert result["log_likelihood"] == pytest.approx(log_likelihood(0.05, 3), rel=1e-7)
    slope = (log_likelihood(0.05 + 1e-7, 3) - log_likelihood(0.05 - 1e-7, 3)) / 2e-7
    assert result["gradient"]["q"] == pytest.approx(slope, rel=1e-5)


def test_subscripts_from_columns_and_from_time(shoal):
    model = """b[1] ~ normal(0, 1)
b[k in 2:20] ~ normal(b[k - 1], 2)
w = [[1, 2], [3, 4]]
x(0) = 0
x' = b[floor(t / 7) + 1]
observe y ~ laplace(w[2, kind] * x, 1)"""
    values = {f"b[{k}]": k for k in range(2, 21)}
    result = shoal.check(shoal.write(model, "time,kind,y\n10,1,1e6\n140,2,1e6\n"), b=1, **values)
    assert list(result["gradient"].values()) == pytest.approx([28 + 21, 28 + 9] + [28] * 18)
    assert result["log_prior"] == pytest.approx(stats.norm.logpdf(1) + 19 * stats.norm.logpdf(1, 0, 2))
    for row, message in (("141,1,0", "is 21 here"), ("9,3,0", "is 3 here"), ("9,1.5,0", "a whole number")):
        assert message in shoal("check", *shoal.write(model, f"time,kind,y\n{row}\n"), status=2).stderr


def test_events_doses_and_guarded_neighbours_in_a_chain(shoal):
    model = """x[1:3](0) = 0
x[i in 1:3]' = if(i > 1, x[i - 1], 0)
dose x[1]
at t = 2: x[i in 2:3] = x[i] + x[i - 1](0) + i"""
    shoal("simulate", *shoal.write(model, "time,amt\n0,1\n2,0\n"))
    assert [shoal.band(f"x[{i}]")["mean"][1] for i in (1, 2, 3)] == pytest.approx([1, 4, 5])


def test_the_densities_of_lkj_and_multinormal(shoal):
    model = """R[1:3, 1:3] ~ lkj(2.5)
s = [1, 2, 3]
x[id, 1:3] ~ multinormal([1, 0, 0], sd = s, corr = R)
observe y ~ normal(x[id, 2], 1)"""
    matrix = np.array([[1, 0.3, -0.2], [0.3, 1, 0.5], [-0.2, 0.5, 1]])
    point = {"R[1,2]": 0.3, "R[3,1]": -0.2, "R[2,3]": 0.5, "x": 0.5, "x[b,2]": 3}
    result = shoal.check(shoal.write(model, "id,y\na,0\nb,0\nb,1\nc,NA\n"), **point)
    # Lewandowski, Kurowicka and Joe's constant.
    constant = sum(
        (2 * 2.5 - 2 + k) * k * np.log(2) + k * special.betaln(*[2.5 + (k - 1) / 2] * 2) for k in (1, 2)
    )
    normal = stats.multivariate_normal([1, 0, 0], matrix * np.outer([1, 2, 3], [1, 2, 3]))
    effects = normal.logpdf([[0.5] * 3, [0.5, 3, 0.5], [0.5] * 3]).sum()
    assert result["log_prior"] == pytest.approx(1.5 * np.log(np.linalg.det(matrix)) - constant + effects)
    assert [result["gradient"][f"x[{label},2]"] for label in "abc"] == [-0.5, -5, 0]


@pytest.mark.parametrize("command", ["simulate", "sample"])
def test_every_correlation_of_an_lkj_matrix_has_its_beta_marginal(shoal, command):
    files = shoal.write("R[1:4, 1:4] ~ lkj(1.5)\nobserve y ~ normal(0, 1)", as_csv(y=[0]))
    shoal(command, *files, "--seed=1", *(["--trajectories=4000"] if command == "simulate" else []))
    for name in ("R[1,2]", "R[2,3]", "R[3,4]", "R[4,2]"):
        assert shoal.summary()[name]["sd"] == pytest.approx(6**-0.5, rel=4.5 / np.sqrt(2 * 4000))


def test_a_fixed_correlation_conditions_the_others_or_is_refused(shoal):
    files = shoal.write("R[1:3, 1:3] ~ lkj(2)\nobserve y ~ normal(0, 1)", as_csv(y=[0]))
    summary = shoal.sample(files, "--set=R[2,1]=0.9")["summary"]
    for name in ("R[1,3]", "R[2,3]"):
        assert summary[name]["sd"] == pytest.approx(6**-0.5, rel=4.5 / np.sqrt(2 * 4000))
    for settings, message in (
        (["R[2,3]=0"], "while correlations above it are free"),
        (["R[1,2]=1.5"], "between -1 and 1"),
        (["R=0.9", "R[2,3]=0"], "between 0.62 and 1"),
        (["R[1,1]=4"], "on the diagonal"),
    ):
        assert message in shoal("sample", *files, *(f"--set={s}" for s in settings), status=2).stderr


def test_an_observation_past_the_last_element_is_an_error(shoal):
    files = shoal.write("b[1:3] ~ flat()\nobserve y ~ normal(b[floor(t) + 1], 1)", "time,y\n2,0\n3,0\n")
    assert "is 4 here" in shoal("check", *files, status=2).stderr


@pytest.mark.parametrize("text", ["1.5,2.5\n", "1,5;2,5\n", "1.5,2.5,\n", "1.5\t2.5\r\n"])
def test_an_array_file_is_read_as_it_was_saved(shoal, text):
    (shoal.folder / "w.csv").write_text(text)
    files = shoal.write('w[1:2] = read("w.csv")\na ~ flat()\nobserve y ~ normal(a * w[1], w[2])', "y\n0\n")
    assert shoal.check(files, a=1)["log_likelihood"] == pytest.approx(stats.norm.logpdf(0, 1.5, 2.5))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("w[1:3] ~ normal(0, 1)\na = w[4]", "w[4] is not defined"),
        ("w[1:3] ~ normal(0, 1)\na = w", "'w' is an array"),
        ("w[1:3] ~ normal(0, 1)\nw[3] = 1", "'w[3]' is already defined"),
        ("w[0:3] ~ normal(0, 1)", "count from 1"),
        ("n ~ flat()\nw[1:n] ~ normal(0, 1)", "cannot depend on a parameter"),
        ("w[id] ~ normal(0, 1)\na = w[site]", "takes the subscripts [id]"),
        ("w[id] ~ normal(0, 1)\na ~ normal(w[id], 1)", "a prior cannot use"),
        ("p ~ flat()\nC = [[1, 2], [3]]", "expected a list of 2"),
        ('p ~ flat()\nC[1:2, 1:3] = read("data.csv")', "has 2 rows of 2 cells, but the array"),
        ('p ~ flat()\nC[1:2] = read("../data.csv")', "in the model's own folder"),
        ("w[1:3] ~ normal(0, 1)\na = sum(w)", "a sum takes a range"),
        ("R[1:2, 1:2] ~ lkj(2)\nx[1:2] ~ multinormal(0, sd = [1, -1], corr = R)", "sds must be positive"),
        ("R[1:2, 1:3] ~ lkj(2)", "a whole square matrix"),
        ("x[1:2] ~ multinormal(0, sd = 1, corr = [[1, 2], [2, 1]])", "positive definite"),
        ("x[1:2] ~ multinormal(0, 1, 1)", "multinormal(mean, sd = ..., corr = ...)"),
    ],
)
def test_mistakes_are_named(shoal, model, message):
    assert message in shoal("check", shoal.write(model, "1,2\n3,4\n")[0], status=2).stderr


def test_a_random_walk_with_unknown_noise_matches_its_marginal_likelihood(shoal):
    r = np.random.default_rng(1)
    y = np.cumsum(r.normal(0, 0.15, 40)) + r.normal(0, 0.3, 40)
    model = "s, sigma ~ lognormal(-1.5, 0.7)\nb[1] ~ normal(0, 1)\nb[k in 2:40] ~ normal(b[k - 1], s)\n"
    files = shoal.write(model + "observe y ~ normal(b[j], sigma)", as_csv(j=range(1, 41), y=y))
    summary = shoal.sample(files)["summary"]
    grid = np.exp(np.mgrid[-4.5:0.5:60j, -4.5:0.5:60j]).reshape(2, -1)
    steps = np.minimum.outer(np.arange(40), np.arange(40))
    logs = [
        stats.multivariate_normal.logpdf(y, cov=1 + s**2 * steps + sigma**2 * np.eye(40))
        for s, sigma in grid.T
    ]
    weights = np.exp(logs + stats.norm.logpdf(np.log(grid), -1.5, 0.7).sum(0))
    for name, mean in zip(("s", "sigma"), np.average(grid, 1, weights), strict=True):
        assert summary[name]["mean"] == pytest.approx(mean, abs=4.5 * summary[name]["mcse_mean"])
