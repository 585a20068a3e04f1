// The FitzHugh-Nagumo model of bench/hard/targets.py, for CmdStan.
functions {
  vector slope(real t, vector y, real a, real b, real c) {
    return [c * (y[1] - y[1] * square(y[1]) / 3 + y[2]), -(y[1] - a + b * y[2]) / c]';
  }
}
data {
  int T;
  array[T] real time, V;
  real rtol, atol;
}
parameters {
  real a, b;
  real<lower=0> c;
}
model {
  [a, b] ~ std_normal();
  c ~ lognormal(log(2), 0.7);
  V ~ normal(ode_rk45_tol(slope, [-1, 1]', 0, time, rtol, atol, 1000000, a, b, c)[ : , 1], 0.2);
}
