"""Posteriors of the posteriordb collection, whose data and answers are read from SHOAL_REFERENCE_DIR."""

import csv
from pathlib import Path

import numpy as np

from bench.hard.targets import Target
from bench.hard.truth import Axis, Marginal, Truth, from_draws

LINEAR = """data x1, x2, x3, x4, x5
`beta[1]`, `beta[2]`, `beta[3]`, `beta[4]`, `beta[5]` ~ normal(0, 10)
sigma ~ normal(0, 10) in (0, inf)
observe y ~ normal(`beta[1]` * x1 + `beta[2]` * x2 + `beta[3]` * x3 + `beta[4]` * x4 + `beta[5]` * x5, sigma)
"""
SCHOOLS = range(1, 9)

# Parameters have the names that the reference draws use.
MODELS = {
    "lotka_volterra": """`theta[1]`, `theta[3]` ~ normal(1, 0.5) in (0, inf)
`theta[2]`, `theta[4]` ~ normal(0.05, 0.05) in (0, inf)
`z_init[1]`, `z_init[2]` ~ lognormal(log(10), 1)
`sigma[1]`, `sigma[2]` ~ lognormal(-1, 1)
u(0) = `z_init[1]`
v(0) = `z_init[2]`
u' = (`theta[1]` - `theta[2]` * v) * u
v' = (`theta[4]` * u - `theta[3]`) * v
observe hare ~ lognormal(log(u), `sigma[1]`)
observe lynx ~ lognormal(log(v), `sigma[2]`)
""",
    "one_comp_mm_elim_abs": """k_a, K_m, V_m, sigma ~ cauchy(0, 1) in (0, inf)
C(0) = 0
C' = 30 * k_a * exp(-k_a * t) / 2 - V_m / 2 * C / (K_m + C)
observe C_hat ~ lognormal(log(C), sigma)
""",
    "sir": """beta ~ cauchy(0, 2.5) in (0, inf)
gamma, delta ~ cauchy(0, 1) in (0, inf)
xi ~ cauchy(0, 25) in (0, inf)
infections = beta * B / (B + 1e6) * S
S(0) = 1e4
I(0) = 0
B(0) = 1e4
S' = -infections
I' = infections - gamma * I
B' = xi * I - delta * B
observe stoi_hat ~ poisson(flow(infections, 7))
observe B_hat ~ lognormal(log(B), 0.15)
""",
    "soil_incubation": """k1, k2, alpha21, alpha12 ~ normal(0, 1) in (0, inf)
gamma ~ beta(10, 1)
sigma ~ cauchy(0, 1) in (0, inf)
C1(0) = 7.7 * gamma
C2(0) = 7.7 * (1 - gamma)
C1' = alpha12 * k2 * C2 - k1 * C1
C2' = alpha21 * k1 * C1 - k2 * C2
observe eCO2mean ~ normal(7.7 - C1 - C2, sigma)
""",
    "eight_schools_noncentered": f"""data school, sigma
mu ~ normal(0, 5)
tau ~ cauchy(0, 5) in (0, inf)
{", ".join(f"eta{j}" for j in SCHOOLS)} ~ normal(0, 1)
observe y ~ normal({" + ".join(f"(school == {j}) * `theta[{j}]`" for j in SCHOOLS)}, sigma)
"""
    + "".join(f"report `theta[{j}]` = mu + tau * eta{j}\n" for j in SCHOOLS),
    "kidiq_momiq": """data mom_iq
`beta[1]`, `beta[2]` ~ flat()
sigma ~ cauchy(0, 2.5) in (0, inf)
observe kid_score ~ normal(`beta[1]` + `beta[2]` * mom_iq, sigma)
""",
    "earnings_logearn_height_male": """data height, male
`beta[1]`, `beta[2]`, `beta[3]` ~ flat()
sigma ~ flat() in (0, inf)
observe log(earn) ~ normal(`beta[1]` + `beta[2]` * height + `beta[3]` * male, sigma)
""",
    "kilpisjarvi": """data x
alpha ~ normal(9.31290322580645, 100)
beta ~ normal(0, 0.0333333333333333)
sigma ~ flat() in (0, inf)
observe y ~ normal(alpha + beta * x, sigma)
""",
    "sblrc": LINEAR,
    "sblri": LINEAR,
    "dugongs": """data x
alpha, beta ~ normal(0, 1000)
lambda ~ uniform(0.5, 1)
tau ~ gamma(1e-4, rate = 1e-4)
observe Y ~ normal(alpha - beta * lambda^x, 1 / sqrt(tau))
""",
}


# From CmdStan, by bench/peers/posteriors.py.
SIR_TRUTH = Truth(
    {
        "beta": Marginal(0.04306, (0.94281, 1.01062, 1.08506)),
        "gamma": Marginal(0.0087, (0.18635, 0.19943, 0.21471)),
        "xi": Marginal(0.70779, (9.45419, 10.53438, 11.77062)),
        "delta": Marginal(0.02522, (0.31692, 0.35537, 0.39993)),
    }
)


def dugongs_truth(data: Path) -> Truth:
    """Given lambda and tau the model is linear, so a grid over those two gives exact draws."""
    x, y = np.loadtxt(data, delimiter=",", skiprows=1, unpack=True)
    gaps, taus = Axis(1e-7, 0.5, 3000, True), Axis(5, 500, 300, True)
    tau = taus.points()[None, :, None, None]
    design = np.stack(np.broadcast_arrays(1.0, -((1 - gaps.points()[:, None]) ** x)), axis=-1)
    precision = tau * (design.transpose(0, 2, 1) @ design)[:, None] + np.eye(2) / 1000**2
    pull = tau * (y @ design)[:, None, :, None]
    mean = np.linalg.solve(precision, pull)
    log_mass = 0.5 * (
        (mean * pull).sum(axis=(2, 3)) - np.linalg.slogdet(precision)[1] - taus.points() * (y @ y)
    )
    log_mass += (
        (len(y) / 2 + 1e-4) * np.log(taus.points()) - 1e-4 * taus.points() + np.log(gaps.widths())[:, None]
    )
    mass = np.exp(log_mass - log_mass.max())
    random = np.random.default_rng(3)
    i, j = np.unravel_index(random.choice(mass.size, 200_000, p=mass.ravel() / mass.sum()), mass.shape)
    spread = np.linalg.cholesky(np.linalg.inv(precision[i, j]))
    alpha, beta = (mean[i, j] + spread @ random.standard_normal((len(i), 2, 1)))[..., 0].T
    return from_draws({"alpha": alpha, "beta": beta, "lambda": 1 - gaps.points()[i], "tau": taus.points()[j]})


def soil_truth(data: Path) -> Truth:
    """The equations are linear, so prior draws can be weighed in closed form, with sigma on a grid."""
    times, values = np.loadtxt(data, delimiter=",", skiprows=1, usecols=(0, 1), unpack=True)
    random, sigmas = np.random.default_rng(4), np.linspace(0.15, 1.2, 200)
    rates = np.vstack([abs(random.normal(size=(4, 6_000_000))), random.beta(10, 1, 6_000_000)])
    k1, k2, a, b, gamma = rates
    gap = np.sqrt((k1 - k2) ** 2 + 4 * a * b * k1 * k2)
    slow = np.minimum((gap - k1 - k2) / 2, 1)
    share = ((a - 1) * k1 * gamma + (b - 1) * k2 * (1 - gamma) - slow) / gap
    squares = np.zeros_like(gap)
    for t, y in zip(times, values, strict=True):
        squares += (y - 7.7 * (1 - np.exp(slow * t) * (1 - share * np.expm1(-gap * t)))) ** 2
    near = squares < 12
    mass = np.exp(-squares[near, None] / 2 / sigmas**2) * sigmas ** -len(times) / (1 + sigmas**2)
    i, j = np.unravel_index(random.choice(mass.size, 100_000, p=mass.ravel() / mass.sum()), mass.shape)
    names = ("k1", "k2", "alpha21", "alpha12", "gamma", "sigma")
    return from_draws(dict(zip(names, [*rates[:, near][:, i], sigmas[j]], strict=True)))


def load(reference: Path, name: str) -> Target:
    folder = reference / "posteriordb" / name
    if name == "dugongs":
        truth = dugongs_truth(folder / "data.csv")
    elif name == "soil_incubation":
        truth = soil_truth(folder / "data.csv")
    elif name == "sir":
        truth = SIR_TRUTH
    else:
        rows = csv.DictReader((folder / "reference.csv").read_text().splitlines())
        truth = Truth(
            {
                r["variable"]: Marginal(float(r["sd"]), tuple(float(r[q]) for q in ("q5", "q50", "q95")))
                for r in rows
            }
        )
    return Target(MODELS[name], (folder / "data.csv").read_text(), truth)
