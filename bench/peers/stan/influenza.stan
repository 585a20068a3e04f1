// examples/influenza.shoal, for CmdStan.
functions {
  vector sir(real t, vector y, real beta, real gamma) {
    real infections = beta * y[1] * y[2] / 763;
    return [-infections, infections - gamma * y[2]]';
  }
}
data {
  array[14] real day;
  array[14] int in_bed;
}
parameters {
  real<lower=0> beta, gamma;
  real<lower=0, upper=763> I0;
  real<lower=0> dispersion_size;
}
model {
  array[14] vector[2] y = ode_rk45_tol(sir, [763 - I0, I0]', 0, day, 1e-9, 1e-9, 100000, beta, gamma);
  beta ~ lognormal(log(2), 0.5);
  gamma ~ lognormal(log(0.5), 0.5);
  I0 ~ lognormal(0, 1);
  dispersion_size ~ lognormal(log(10), 1);
  in_bed ~ neg_binomial_2(y[:, 2], dispersion_size);
}
