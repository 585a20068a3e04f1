// examples/enzyme.shoal, for CmdStan. Each series' rows are together and in order.
functions {
  vector slope(real t, vector y, real kcat, real Km, real decay) {
    real binding = 100 * y[2] * y[1] - (100 * Km - kcat) * y[3];
    return [-binding, kcat * y[3] - binding - decay * y[2], binding - kcat * y[3], kcat * y[3]]';
  }
}
data {
  int T;
  array[T] real substrate, time, product;
  real rtol, atol;
}
parameters {
  real<lower=0> kcat, Km, decay, sigma;
}
model {
  int first = 1;
  kcat ~ lognormal(log(10), 1);
  Km ~ lognormal(log(50), 1);
  decay ~ lognormal(log(0.001), 1);
  sigma ~ lognormal(log(0.05), 1);
  for (n in 1 : T) {
    if (n == T || substrate[n + 1] != substrate[n]) {
      product[first : n] ~ lognormal(log(ode_bdf_tol(slope, [substrate[n], 0.05, 0, 0]', 0, time[first : n],
                                                     rtol, atol, 1000000, kcat, Km, decay)[ : , 4]), sigma);
      first = n + 1;
    }
  }
}
