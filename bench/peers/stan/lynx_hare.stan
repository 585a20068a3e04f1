// examples/lynx_hare.shoal, for CmdStan. The first row is at the start.
functions {
  vector slope(real t, vector y, real alpha, real gamma, real beta, real delta) {
    return [(alpha - beta * y[2]) * y[1], (delta * y[1] - gamma) * y[2]]';
  }
}
data {
  int T;
  array[T] real year, hare, lynx;
  real rtol, atol;
}
parameters {
  real<lower=0> alpha, gamma, beta, delta, u0, v0, sigma_u, sigma_v;
}
model {
  array[T - 1] vector[2] y = ode_rk45_tol(slope, [u0, v0]', year[1], year[2 : ], rtol, atol, 1000000,
                                          alpha, gamma, beta, delta);
  [alpha, gamma] ~ normal(1, 0.5);
  [beta, delta] ~ normal(0.05, 0.05);
  [u0, v0] ~ lognormal(log(10), 1);
  [sigma_u, sigma_v] ~ lognormal(-1, 1);
  hare ~ lognormal(log(append_array({u0}, y[ : , 1])), sigma_u);
  lynx ~ lognormal(log(append_array({v0}, y[ : , 2])), sigma_v);
}
