"""Population models of the data sets in $SHOAL_REFERENCE_DIR/pk, which are read as they are."""

ORAL = """gut(0) = 0
A(0) = 0
gut' = -ka * gut
A' = ka * gut - CL / V * A
"""

MODELS = {
    "phenobarbital": """series ID
data WGT, APGR
THETA1 ~ lognormal(log(0.005), 1)
THETA2 ~ lognormal(0, 1)
THETA3 ~ normal(0, 0.5) in (-1, inf)
omega_CL, omega_V, sigma ~ normal(0, 0.5) in (0, inf)
eta_CL[ID] ~ normal(0, omega_CL)
eta_V[ID] ~ normal(0, omega_V)
CL = THETA1 * WGT * exp(eta_CL[ID])
V = THETA2 * WGT * (1 + THETA3 * (APGR < 5)) * exp(eta_V[ID])
dose A
A(0) = 0
A' = -CL / V * A
observe DV ~ normal(A / V, sigma * A / V)
""",
    "theophylline": ORAL
    + """series ID
data WT
tv_ka ~ lognormal(0, 1)
tv_CL ~ lognormal(log(0.04), 1)
tv_V ~ lognormal(log(0.5), 0.7)
omega[1:3] ~ normal(0, 0.5) in (0, inf)
Rho[1:3, 1:3] ~ lkj(2)
eta[ID, 1:3] ~ multinormal(0, sd = omega, corr = Rho)
sigma ~ normal(0, 1) in (0, inf)
ka = tv_ka * exp(eta[ID, 1])
CL = tv_CL * WT * exp(eta[ID, 2])
V = tv_V * WT * exp(eta[ID, 3])
dose gut cmt 1
observe DV ~ normal(A / V, sigma)
""",
    "warfarin": ORAL
    + """series id
data wt
tv_ka, lag ~ lognormal(0, 0.7)
tv_CL ~ lognormal(log(0.15), 1)
tv_V ~ lognormal(log(10), 0.7)
omega[1:3] ~ normal(0, 0.5) in (0, inf)
Rho[1:2, 1:2] ~ lkj(2)
eta[id, 1:2] ~ multinormal(0, sd = [omega[1], omega[2]], corr = Rho)
eta[id, 3] ~ normal(0, omega[3])
additive, proportional ~ lognormal(log(0.2), 0.5)
CL = tv_CL * (wt / 70)^0.75 * exp(eta[id, 1])
V = tv_V * wt / 70 * exp(eta[id, 2])
ka = tv_ka * exp(eta[id, 3])
dose gut lag lag
observe dv ~ normal(A / V, sqrt(additive^2 + (proportional * A / V)^2)) if dvid == "cp"
""",
}
