// The phenobarbital model of bench/populations.py, solved from each record to the next.
functions {
  vector decay(real t, vector amount, real k) {
    return -k * amount;
  }
}
data {
  int T;
  array[T] int ID;
  array[T] real TIME, AMT, WGT, APGR, DV;
  real rtol, atol;
}
parameters {
  real<lower=0> THETA1_per_200, THETA2, omega_CL, omega_V, sigma;
  real<lower=-1> THETA3;
  vector[max(ID)] z_CL, z_V;
}
transformed parameters {
  real THETA1 = THETA1_per_200 / 200;
}
model {
  vector[1] amount;
  real V;
  real k;
  [THETA1_per_200, THETA2] ~ lognormal(0, 1);
  [THETA3, omega_CL, omega_V, sigma] ~ normal(0, 0.5);
  z_CL ~ std_normal();
  z_V ~ std_normal();
  for (n in 1 : T) {
    if (n == 1 || ID[n] != ID[n - 1]) {
      amount[1] = 0;
      V = THETA2 * WGT[n] * (1 + THETA3 * (APGR[n] < 5)) * exp(omega_V * z_V[ID[n]]);
      k = THETA1 * WGT[n] * exp(omega_CL * z_CL[ID[n]]) / V;
    } else if (TIME[n] > TIME[n - 1]) {
      amount = ode_rk45_tol(decay, amount, TIME[n - 1], {TIME[n]}, rtol, atol, 1000000, k)[1];
    }
    amount += AMT[n];
    if (AMT[n] == 0) {
      DV[n] ~ normal(amount[1] / V, sigma * amount[1] / V);
    }
  }
}
