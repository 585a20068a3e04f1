// Two pools of soil carbon that feed each other. The equations are linear, so no solver is needed.
data {
  int T;
  array[T] real time;
  array[T] real eCO2mean;
}
parameters {
  real<lower=0> k1, k2, alpha21, alpha12, sigma;
  real<lower=0, upper=1> gamma;
}
model {
  matrix[2, 2] rates = [[-k1, alpha12 * k2], [alpha21 * k1, -k2]];
  [k1, k2, alpha21, alpha12] ~ std_normal();
  gamma ~ beta(10, 1);
  sigma ~ cauchy(0, 1);
  for (n in 1 : T) {
    eCO2mean[n] ~ normal(7.7 * (1 - sum(matrix_exp(time[n] * rates) * [gamma, 1 - gamma]')), sigma);
  }
}
