// examples/seir.shoal, for CmdStan. The solve is split at the onset, which gives that its gradient.
functions {
  vector slope(real t, vector y, real rate) {
    real infections = rate * y[1] * y[3] / 500000;
    return [-infections, infections - y[2] / 3, y[2] / 3 - y[3] / 5, y[2] / 3]';
  }
}
data {
  int T;
  array[T] int cases;
  real rtol, atol;
}
transformed data {
  array[T] real day = linspaced_array(T, 7, 7 * T);
}
parameters {
  real<lower=0> R0;
  real<offset=50, multiplier=15> onset;
  real<lower=0, upper=1> reduction;
  real<lower=0> E0, dispersion_size;
}
model {
  int before = 0;
  while (before < T && day[before + 1] < onset) before += 1;
  array[before + 1] vector[4] early = ode_rk45_tol(slope, [500000 - E0, E0, 0, 0]', 0,
      append_array(day[1 : before], {onset}), rtol, atol, 1000000, R0 / 5);
  array[T - before] vector[4] late = ode_rk45_tol(slope, early[before + 1], onset, day[before + 1 : ],
      rtol, atol, 1000000, R0 / 5 * (1 - reduction));
  vector[T + 1] total = append_row(0, to_vector(append_array(early[1 : before, 4], late[ : , 4])));
  R0 ~ lognormal(log(2), 0.4);
  onset ~ normal(50, 15);
  reduction ~ beta(2, 2);
  E0 ~ lognormal(log(20), 1);
  dispersion_size ~ lognormal(log(30), 1);
  cases ~ neg_binomial_2(0.3 * (total[2 : ] - total[1 : T]), dispersion_size);
}
