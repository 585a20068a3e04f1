"""Hard posteriors of our own, on simulated data."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from bench.hard.truth import LEVELS, Array, Axis, Marginal, Truth, log_lognormal, log_normal, quadrature


@dataclass
class Target:
    model: str
    data: str
    truth: Truth | None  # None if the posterior is improper


def table(**columns: Array) -> str:
    rows = (",".join(repr(float(cell)) for cell in row) for row in zip(*columns.values(), strict=True))
    return "\n".join([",".join(columns), *rows, ""])


def noise(count: int) -> Array:
    return np.random.default_rng(2027).standard_normal(count)


def oral(volume_median: float) -> Target:
    """Swapping absorption and elimination fits equally well, so the prior on the volume weighs two modes."""

    def curve(t: float, ka: Array | float, ke: Array | float, volume: Array | float) -> Array:
        return np.asarray(100 * ka / (volume * (ka - ke)) * (np.exp(-ke * t) - np.exp(-ka * t)))

    times = np.array([0.25, 0.5, 1, 2, 3, 4, 6, 8, 12, 16])
    conc = np.array([curve(t, 1.2, 0.25, 10) for t in times]) * np.exp(0.08 * noise(10))

    def log_density(ka: Array, ke: Array, volume: Array) -> Array:
        total = (
            log_lognormal(ka, 0.5, 1) + log_lognormal(ke, 0.5, 1) + log_lognormal(volume, volume_median, 1)
        )
        for t, y in zip(times, conc, strict=True):
            total = total + log_normal(np.log(y), np.log(curve(t, ka, ke, volume)), 0.08) - np.log(y)
        return total

    model = f"""ka, ke ~ lognormal(log(0.5), 1)
V ~ lognormal(log({volume_median}), 1)
gut(0) = 100
central(0) = 0
gut' = -ka * gut
central' = ka * gut - ke * central
observe conc ~ lognormal(log(central / V), 0.08)
"""
    axes = {"ka": Axis(0.2, 2.5, 211, True), "ke": Axis(0.2, 2.5, 210, True), "V": Axis(1, 15, 160, True)}
    return Target(
        model, table(time=times, conc=conc), quadrature(axes, log_density, lambda ka, ke, _: ka > ke)
    )


def fitzhugh_nagumo() -> Target:
    def voltages(a: Array | float, b: Array | float, c: Array | float) -> list[Array]:
        def slope(y: Array) -> Array:
            return np.array([c * (y[0] - y[0] * y[0] * y[0] / 3 + y[1]), -(y[0] - a + b * y[1]) / c])

        zero = np.zeros(np.broadcast(a, b, c).shape)
        y, h, path = np.array([zero - 1, zero + 1]), 0.025, []
        for step in range(1, 801):
            k1 = slope(y)
            k2 = slope(y + h / 2 * k1)
            k3 = slope(y + h / 2 * k2)
            y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(y + h * k3))
            if step % 20 == 0:
                path.append(y[0])
        return path

    observed = np.array(voltages(0.2, 0.2, 3)) + 0.2 * noise(40)

    def log_density(a: Array, b: Array, c: Array) -> Array:
        total = log_normal(a, 0, 1) + log_normal(b, 0, 1) + log_lognormal(c, 2, 0.7)
        return sum((log_normal(y, v, 0.2) for y, v in zip(observed, voltages(a, b, c), strict=True)), total)

    model = """a, b ~ normal(0, 1)
c ~ lognormal(log(2), 0.7)
V(0) = -1
R(0) = 1
V' = c * (V - V^3 / 3 + R)
R' = -(V - a + b * R) / c
observe V ~ normal(V, 0.2)
"""
    axes = {"a": Axis(0.1, 0.3, 32), "b": Axis(-0.4, 0.65, 40), "c": Axis(2.6, 3.2, 48)}
    return Target(model, table(time=0.5 * np.arange(1.0, 41), V=observed), quadrature(axes, log_density))


def oscillator() -> Target:
    """Twenty cycles with little noise: the likelihood has a false peak every twentieth of the frequency."""

    def curve(t: float, omega: Array | float, damping: Array | float) -> Array:
        w = np.sqrt(omega**2 - damping**2)
        return np.asarray(np.exp(-damping * t) * (np.cos(w * t) + damping / w * np.sin(w * t)))

    times = np.sort(np.random.default_rng(1).uniform(0, 20, 100))
    observed = np.array([curve(t, 6.3, 0.03) for t in times]) + 0.02 * noise(100)

    def log_density(omega: Array, damping: Array, sigma: Array) -> Array:
        total = log_lognormal(omega, 3, 1) + log_lognormal(damping, 0.1, 1) + log_lognormal(sigma, 0.1, 1.5)
        terms = (log_normal(y, curve(t, omega, damping), sigma) for t, y in zip(times, observed, strict=True))
        return sum(terms, total)

    model = """omega ~ lognormal(log(3), 1)
damping ~ lognormal(log(0.1), 1)
sigma ~ lognormal(log(0.1), 1.5)
x(0) = 1
x'(0) = 0
x'' = -omega^2 * x - 2 * damping * x'
observe x ~ normal(x, sigma)
"""
    axes = {
        "omega": Axis(6.297, 6.303, 60),
        "damping": Axis(0.027, 0.033, 60),
        "sigma": Axis(0.012, 0.035, 60),
    }
    return Target(model, table(time=times, x=observed), quadrature(axes, log_density))


def product(prior: str) -> Target:
    """Only a * b is identified, so the posterior is a long thin ridge."""
    times = np.arange(1.0, 11) / 2
    observed = np.exp(-0.6 * times) + 0.02 * noise(10)
    low, high = {"loguniform": (0.01, 100), "uniform": (0.05, 5), "lognormal": (1e-3, 1e3)}[prior]

    def log_prior(x: Array) -> Array:
        if prior == "lognormal":
            return log_lognormal(x, 1, 1.5)
        return -np.log(x * np.log(high / low) if prior == "loguniform" else high - low + 0 * x)

    def log_density(a: Array, b: Array) -> Array:
        terms = (log_normal(y, np.exp(-a * b * t), 0.02) for t, y in zip(times, observed, strict=True))
        return sum(terms, log_prior(a) + log_prior(b))

    arguments = "0, 1.5" if prior == "lognormal" else f"{low}, {high}"
    model = f"a, b ~ {prior}({arguments})\nx(0) = 1\nx' = -a * b * x\nobserve x ~ normal(x, 0.02)\n"
    axes = {name: Axis(low, high, 1500, True) for name in "ab"}
    return Target(
        model, table(time=times, x=observed), quadrature(axes, log_density, walls=prior != "lognormal")
    )


def correlated() -> Target:
    """A regression on 50 predictors with correlation 0.95, whose posterior is normal."""
    random = np.random.default_rng(50)
    x = np.sqrt(0.95) * random.standard_normal((80, 1)) + np.sqrt(0.05) * random.standard_normal((80, 50))
    x *= np.geomspace(0.1, 10, 50)
    y = x @ random.standard_normal(50) + 0.5 * noise(80)
    covariance = np.linalg.inv(x.T @ x / 0.25 + np.eye(50))
    means, sds = covariance @ x.T @ y / 0.25, np.sqrt(np.diag(covariance))
    of_y = x @ x.T + 0.25 * np.eye(80)
    truth = Truth(log_evidence=-0.5 * (y @ np.linalg.solve(of_y, y) + np.linalg.slogdet(2 * np.pi * of_y)[1]))
    for k in range(50):
        truth.marginals[f"b{k}"] = Marginal(
            sds[k], tuple(NormalDist(means[k], sds[k]).inv_cdf(p) for p in LEVELS)
        )
    model = f"""data {", ".join(f"x{k}" for k in range(50))}
{", ".join(truth.marginals)} ~ normal(0, 1)
observe y ~ normal({" + ".join(f"b{k} * x{k}" for k in range(50))}, 0.5)
"""
    return Target(model, table(y=y, **{f"x{k}": x[:, k] for k in range(50)}), truth)


def improper_sum() -> Target:
    return Target("a, b ~ flat()\nobserve y ~ normal(a + b, 1)\n", table(y=noise(10)), None)


def improper_plateau() -> Target:
    """The likelihood has a peak, but levels off e^-2 below it as the rate grows."""
    model = "k ~ flat() in (0, inf)\nobserve y ~ normal(exp(-k * t), 0.2)\n"
    return Target(model, table(time=np.array([1.0, 2, 3]), y=np.array([0.37, 0.14, 0.05])), None)


TARGETS: dict[str, Callable[[], Target]] = {
    "oral_70_30": lambda: oral(7.9),
    "oral_95_5": lambda: oral(30),
    "fitzhugh_nagumo": fitzhugh_nagumo,
    "oscillator": oscillator,
    "product_loguniform": lambda: product("loguniform"),
    "product_uniform": lambda: product("uniform"),
    "product_lognormal": lambda: product("lognormal"),
    "correlated_50": correlated,
    "improper_sum": improper_sum,
    "improper_plateau": improper_plateau,
}
