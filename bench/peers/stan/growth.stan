// examples/growth.shoal, for CmdStan. The first reading is at the start.
functions {
  vector logistic(real t, vector y, real rate, real capacity) {
    return rate * y .* (1 - y / capacity);
  }
}
data {
  array[13] real hour;
  array[13] real od;
  real rtol, atol;
}
parameters {
  real<lower=0> rate, capacity, inoculum, sigma;
}
model {
  array[12] vector[1] density = ode_rk45_tol(logistic, [inoculum]', 0, hour[2 : ], rtol, atol, 1000000, rate, capacity);
  rate ~ lognormal(log(0.5), 0.7);
  capacity ~ lognormal(0, 0.5);
  inoculum ~ lognormal(log(0.01), 1);
  sigma ~ lognormal(log(0.02), 0.7);
  od[1] ~ normal(inoculum, sigma);
  od[2 : ] ~ normal(density[ : , 1], sigma);
}
