"""The suite's smaller models for NumPyro, solved by Diffrax's Tsit5 with forward-mode gradients."""

from collections.abc import Callable
from typing import Any

import diffrax
import jax
import numpy as np
import numpyro

jax.config.update("jax_enable_x64", True)
jnp, sample, laws = jax.numpy, numpyro.sample, numpyro.distributions
# Near the middle of the lynx-hare posterior.
CENTRE = np.array([0.55, 0.8, 0.028, 0.024, 34, 5.9, 0.25, 0.25])


def solve(slope: Callable[..., Any], start: Any, times: Any, rtol: float = 1e-6, first: Any = 0.0) -> Any:
    return diffrax.diffeqsolve(
        diffrax.ODETerm(lambda t, y, _: jnp.stack(slope(*y))),
        diffrax.Tsit5(),
        first,
        times[-1],
        None,
        jnp.stack(start),
        saveat=diffrax.SaveAt(ts=times),
        stepsize_controller=diffrax.PIDController(rtol, rtol),
        adjoint=diffrax.ForwardMode(),
        throw=False,
    ).ys


def pelts(p: Any, years: Any, rtol: float = 1e-6) -> Any:
    """`p` begins with alpha, gamma, beta, delta, u0 and v0."""
    return solve(
        lambda u, v: [(p[0] - p[2] * v) * u, (p[3] * u - p[1]) * v], [p[4], p[5]], years - years[0], rtol
    )


def pelts_log_likelihood(logs: Any, years: Any, observed_logs: Any, rtol: float) -> Any:
    p = jnp.exp(logs)
    return jax.scipy.stats.norm.logpdf(observed_logs, jnp.log(pelts(p, years, rtol)), p[6:]).sum()


def lynx_hare(data: dict[str, Any]) -> None:
    p = [sample(name, laws.TruncatedNormal(1, 0.5, low=0)) for name in ("alpha", "gamma")]
    p += [sample(name, laws.TruncatedNormal(0.05, 0.05, low=0)) for name in ("beta", "delta")]
    p += [sample(name, laws.LogNormal(np.log(10), 1)) for name in ("u0", "v0")]
    sigma = jnp.stack([sample(name, laws.LogNormal(-1, 1)) for name in ("sigma_u", "sigma_v")])
    expected = jnp.log(pelts(p, data["year"].astype(float)))
    sample(
        "pelts", laws.LogNormal(expected, sigma, validate_args=False), obs=np.c_[data["hare"], data["lynx"]]
    )


def fitzhugh_nagumo(data: dict[str, Any]) -> None:
    a, b, c = (
        sample("a", laws.Normal()),
        sample("b", laws.Normal()),
        sample("c", laws.LogNormal(np.log(2), 0.7)),
    )
    y = solve(lambda v, r: [c * (v - v**3 / 3 + r), -(v - a + b * r) / c], [-1.0, 1.0], data["time"])
    sample("V", laws.Normal(y[:, 0], 0.2, validate_args=False), obs=data["V"])


def seir(data: dict[str, Any]) -> None:
    r0, onset = sample("R0", laws.LogNormal(np.log(2), 0.4)), sample("onset", laws.Normal(50, 15))
    reduction, exposed = sample("reduction", laws.Beta(2, 2)), sample("E0", laws.LogNormal(np.log(20), 1))
    size = sample("size", laws.LogNormal(np.log(30), 1))

    def slope(rate: Any) -> Callable[..., Any]:
        return lambda s, e, i, _: [-rate * s * i / 5e5, rate * s * i / 5e5 - e / 3, e / 3 - i / 5, e / 3]

    days = 7.0 * np.arange(1 + len(data["cases"]))
    early = solve(slope(r0 / 5), [5e5 - exposed, exposed, 0.0, 0.0], jnp.minimum(days, onset))
    late = solve(slope(r0 / 5 * (1 - reduction)), early[-1], jnp.maximum(days, onset), first=onset)
    expected = 0.3 * jnp.diff(jnp.where(days < onset, early[:, 3], late[:, 3]))
    sample("cases", laws.NegativeBinomial2(expected, size, validate_args=False), obs=data["cases"])


def growth(data: dict[str, Any]) -> None:
    rate, capacity = (
        sample("rate", laws.LogNormal(np.log(0.5), 0.7)),
        sample("capacity", laws.LogNormal(0, 0.5)),
    )
    inoculum = sample("inoculum", laws.LogNormal(np.log(0.01), 1))
    y = solve(lambda x: [rate * x * (1 - x / capacity)], [inoculum], data["hour"].astype(float))
    sigma = sample("sigma", laws.LogNormal(np.log(0.02), 0.7))
    sample("od", laws.Normal(y[:, 0], sigma, validate_args=False), obs=data["od"])
