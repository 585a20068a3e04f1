// The quantile functions that have no closed form. They give NaN for arguments out of range.
#pragma once

namespace shoal {

double normal_quantile(double p);
double student_quantile(double p, double df);
double gamma_quantile(double p, double shape);
double beta_quantile(double p, double a, double b);

}  // namespace shoal
