// Cholera spread through water: the states are the susceptible, the ill, and the bacteria.
functions {
  vector cholera(real t, vector y, real beta, real gamma, real xi, real delta) {
    real infections = beta * y[3] / (y[3] + 1e6) * y[1];
    return [-infections, infections - gamma * y[2], xi * y[2] - delta * y[3]]';
  }
}
data {
  int T;
  array[T] real time;
  array[T] int stoi_hat;
  array[T] real B_hat;
}
parameters {
  real<lower=0> beta, gamma, xi, delta;
}
model {
  array[T] vector[3] y = ode_rk45_tol(cholera, [1e4, 0, 1e4]', 0, time, 1e-7, 1e-7, 20000, beta, gamma, xi, delta);
  [beta / 2.5, gamma, xi / 25, delta] ~ cauchy(0, 1);
  for (n in 1 : T) {
    stoi_hat[n] ~ poisson((n == 1 ? 1e4 : y[n - 1, 1]) - y[n, 1]);
    B_hat[n] ~ lognormal(log(y[n, 3]), 0.15);
  }
}
