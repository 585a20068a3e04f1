// examples/growth.shoal, for CmdStan. The first reading is at the start.
functions {
  vector logistic(real t, vector y, real rate, real capacity) {
    return rate * y .* (1 - y / capacity);
  }
}
data {
  array[12] real hour;
  array[13] real od;
}
parameters {
  real<lower=0> rate, capacity, inoculum, sigma;
}
model {
  array[12] vector[1] density = ode_rk45(logistic, [inoculum]', 0, hour, rate, capacity);
  rate ~ lognormal(log(0.5), 0.7);
  capacity ~ lognormal(0, 0.5);
  inoculum ~ lognormal(log(0.01), 1);
  sigma ~ lognormal(log(0.02), 0.7);
  od[1] ~ normal(inoculum, sigma);
  od[2 : ] ~ normal(density[ : , 1], sigma);
}
