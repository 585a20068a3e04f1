"""The value of every distribution and function, against SciPy and mpmath."""

import math

import mpmath
import pytest
from scipy import special, stats

CONTINUOUS = {
    "normal(0.3, 2)": stats.norm(0.3, 2),
    "lognormal(0.3, 2)": stats.lognorm(2, scale=math.exp(0.3)),
    "student_t(3.5, 0.3, 2)": stats.t(3.5, 0.3, 2),
    "student_t(1e5, 0.3, 2)": stats.t(1e5, 0.3, 2),
    "cauchy(3, 0.5)": stats.cauchy(3, 0.5),
    "laplace(0.3, 2)": stats.laplace(0.3, 2),
    "loglaplace(0, 0.2)": stats.loglaplace(5),
    "logistic(0.3, 2)": stats.logistic(0.3, 2),
    "uniform(0.1, 2)": stats.uniform(0.1, 1.9),
    "loguniform(0.1, 2)": stats.loguniform(0.1, 2),
    "beta(0.7, 12)": stats.beta(0.7, 12),
    "exponential(rate = 3)": stats.expon(scale=1 / 3),
    "exponential(scale = 3)": stats.expon(scale=3),
    "gamma(2.5, rate = 30)": stats.gamma(2.5, scale=1 / 30),
    "gamma(scale = 3, shape = 0.01)": stats.gamma(0.01, scale=3),
    "inv_gamma(2.5, 3)": stats.invgamma(2.5, scale=3),
    "weibull(2.5, 3)": stats.weibull_min(2.5, scale=3),
}
DISCRETE = {
    "poisson(3.5)": stats.poisson(3.5),
    "negbinomial(mean = 3.5, size = 0.5)": stats.nbinom(0.5, 0.5 / 4),
    "negbinomial(mean = 3.5, size = 1e16)": stats.poisson(3.5),
    "binomial(40, 0.3)": stats.binom(40, 0.3),
    "bernoulli(0.3)": stats.bernoulli(0.3),
}


@pytest.mark.parametrize("call", CONTINUOUS)
def test_continuous_density_and_truncation(shoal, call):
    law = CONTINUOUS[call]
    model = (
        f"a ~ {call} in (0.2, inf)\nb ~ {call} in (-inf, 0.8)\nc ~ {call} in (0.3, 0.6)\nobserve y ~ {call}"
    )
    result = shoal.check(shoal.write(model, "y\n0.15\n0.9\n"), a=0.4, b=0.5, c=0.45)
    masses = law.sf(0.2) * law.cdf(0.8) * (law.sf(0.3) - law.sf(0.6))
    assert result["log_likelihood"] == pytest.approx(law.logpdf([0.15, 0.9]).sum(), abs=1e-9)
    assert result["log_prior"] == pytest.approx(
        law.logpdf([0.4, 0.5, 0.45]).sum() - math.log(masses), abs=1e-8
    )


@pytest.mark.parametrize("call", DISCRETE)
def test_discrete_density(shoal, call):
    values = [0, 1, 1] if "bernoulli" in call else [0, 1, 9, 40]
    result = shoal.check(shoal.write(f"observe y ~ {call}", "\n".join(map(str, ["y", *values]))))
    assert result["log_likelihood"] == pytest.approx(DISCRETE[call].logpmf(values).sum(), abs=1e-10)


def test_truncation_far_in_a_tail(shoal):
    model = "a ~ normal(0, 1) in (50, inf)\nb ~ gamma(3, rate = 1) in (900, inf)\nobserve y ~ uniform(0, 1)"
    normal = mpmath.log(mpmath.npdf(51) / mpmath.ncdf(-50))
    gamma = mpmath.log(901**2 * mpmath.exp(-901) / mpmath.gammainc(3, 900))
    assert shoal.check(shoal.write(model, "y\n0.5"), a=51, b=901)["log_prior"] == pytest.approx(
        float(normal + gamma)
    )


def test_functions(shoal):
    names = ["exp", "log", "log10", "log1p", "expm1", "sqrt", "sin", "cos", "tan", "atan", "tanh", "floor"]
    functions = {name: getattr(math, name) for name in names} | {
        "logit": special.logit,
        "inv_logit": special.expit,
    }
    # The slope of a normal's log density at 0, by a shift of its mean, is minus that mean.
    lines = [f"shift_{name} ~ flat()\nobserve y ~ normal({name}(x) + shift_{name}, 1)" for name in functions]
    files = shoal.write("x ~ flat()\n" + "\n".join(lines), "y\n0\n")
    gradient = shoal.check(files, x=0.37, **{f"shift_{name}": 0 for name in functions})["gradient"]
    for name, function in functions.items():
        assert -gradient[f"shift_{name}"] == pytest.approx(function(0.37), rel=1e-14), name


@pytest.mark.parametrize("call", CONTINUOUS)
def test_censoring_on_each_side_and_in_an_interval(shoal, call):
    law = CONTINUOUS[call]
    rows = "y,c,l\n0.3,1,\n0.4,-1,\n0.5,0,0.2\n0.6,1,0.2\n0.7,-1,0.9\n0.25,1,-5\n"
    masses = [law.cdf(0.3), law.sf(0.4), law.pdf(0.5), law.sf(0.2) - law.sf(0.6), law.sf(0.7) - law.sf(0.9)]
    masses.append(law.cdf(0.25) - law.cdf(-5))
    result = shoal.check(shoal.write(f"observe y ~ {call} censored c limit l", rows))
    assert result["log_likelihood"] == pytest.approx(sum(map(math.log, masses)), abs=1e-7)


def regularized_beta(a, b, x):
    return mpmath.betainc(a, b, 0, x, regularized=True)


def student_tail(m, distance):
    return regularized_beta(2, 0.5, 4 / (4 + (distance / m) ** 2)) / 2


# A call with a parameter m, and a point far in each tail with the probability beyond it.
TAILS = {
    "normal(0, m)": [(-300, lambda m: mpmath.ncdf(-300 / m)), (90, lambda m: mpmath.ncdf(-90 / m))],
    "lognormal(m, 0.5)": [
        (1e-30, lambda m: mpmath.ncdf(2 * (mpmath.log(1e-30) - m))),
        (1e30, lambda m: mpmath.ncdf(2 * (m - mpmath.log(1e30)))),
    ],
    "student_t(4, 0, m)": [(-1e90, lambda m: student_tail(m, 1e90)), (1e9, lambda m: student_tail(m, 1e9))],
    "cauchy(0, m)": [(s * 1e20, lambda m: mpmath.atan(m / 1e20) / mpmath.pi) for s in (-1, 1)],
    "laplace(0, m)": [(s * 3000, lambda m: mpmath.exp(-3000 / m) / 2) for s in (-1, 1)],
    "logistic(0, m)": [(s * 3000, lambda m: 1 / (1 + mpmath.exp(3000 / m))) for s in (-1, 1)],
    "exponential(rate = m)": [
        (1e-40, lambda m: -mpmath.expm1(-m * 1e-40)),
        (900, lambda m: mpmath.exp(-900 * m)),
    ],
    "gamma(20 * m, rate = m)": [
        (1e-20, lambda m: mpmath.gammainc(20 * m, 0, 1e-20 * m, regularized=True)),
        (900, lambda m: mpmath.gammainc(20 * m, 900 * m, regularized=True)),
    ],
    "inv_gamma(m, m)": [
        (1e-3, lambda m: mpmath.gammainc(m, 1e3 * m, regularized=True)),
        (1e200, lambda m: mpmath.gammainc(m, 0, 1e-200 * m, regularized=True)),
    ],
    "weibull(m, m)": [
        (1e-200, lambda m: -mpmath.expm1(-((1e-200 / m) ** m))),
        (900, lambda m: mpmath.exp(-((900 / m) ** m))),
    ],
    "beta(40 * m, 90)": [
        (1e-9, lambda m: regularized_beta(40 * m, 90, 1e-9)),
        (1 - 2**-20, lambda m: regularized_beta(90, 40 * m, 2**-20)),
    ],
}


@pytest.mark.parametrize("call", TAILS)
def test_a_censored_row_far_in_a_tail(shoal, call):
    for code, (y, tail) in zip((1, -1), TAILS[call], strict=True):
        files = shoal.write(f"m ~ flat()\nobserve y ~ {call} censored c", f"y,c\n{y!r},{code}\n")
        result = shoal.check(files, m=2.1)
        assert result["log_likelihood"] == pytest.approx(float(mpmath.log(tail(mpmath.mpf(2.1)))), rel=1e-10)
        slope = mpmath.diff(tail, mpmath.mpf(2.1)) / tail(mpmath.mpf(2.1))
        assert result["gradient"]["m"] == pytest.approx(float(slope), rel=1e-6)


def test_a_prediction_of_zero_may_be_below_a_limit(shoal):
    model = "k, s ~ flat()\nx(0) = 0\nx' = k * (t > 2)\nobserve y ~ lognormal(log(x), s) censored c limit 0"
    result = shoal.check(shoal.write(model, "time,y,c\n1,0.1,1\n"), k=1, s=1)
    assert (result["log_likelihood"], result["gradient"]) == (0, {"k": 0, "s": 0})
