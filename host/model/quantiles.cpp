#include "host/model/quantiles.hpp"

#include <boost/math/distributions/students_t.hpp>
#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/gamma.hpp>

#include <numbers>

namespace shoal {
namespace {

namespace policies = boost::math::policies;
using Quiet =
    policies::policy<policies::domain_error<policies::ignore_error>,
                     policies::overflow_error<policies::ignore_error>,
                     policies::evaluation_error<policies::ignore_error>, policies::promote_double<false>>;

}  // namespace

double normal_quantile(double p) { return -std::numbers::sqrt2 * boost::math::erfc_inv(2 * p, Quiet()); }

double student_quantile(double p, double df) {
  return quantile(boost::math::students_t_distribution<double, Quiet>(df), p);
}

double gamma_quantile(double p, double shape) {
  return std::isfinite(p + shape) ? boost::math::gamma_p_inv(shape, p, Quiet()) : NAN;
}

double beta_quantile(double p, double a, double b) {
  return std::isfinite(p + a + b) ? boost::math::ibeta_inv(a, b, p, Quiet()) : NAN;
}

}  // namespace shoal
