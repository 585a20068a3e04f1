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
  real gap = sqrt(square(k1 - k2) + 4 * alpha12 * alpha21 * k1 * k2);
  real slow = (gap - k1 - k2) / 2;
  real slope = (alpha21 - 1) * k1 * gamma + (alpha12 - 1) * k2 * (1 - gamma);
  [k1, k2, alpha21, alpha12] ~ std_normal();
  gamma ~ beta(10, 1);
  sigma ~ cauchy(0, 1);
  for (n in 1 : T) {
    real left = exp(slow * time[n]) * (1 - (slope - slow) * expm1(-gap * time[n]) / gap);
    eCO2mean[n] ~ normal(7.7 * (1 - left), sigma);
  }
}
