// Assertions that several tests share.
#pragma once

#include <gmock/gmock.h>

#include "shoal/error.hpp"
#include "tests/support/problem.hpp"

namespace shoal::testing {

/// The message of the InputError that `action` throws.
template <class Action>
std::string input_error(const Action& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

/// Both gradients against fourth-order central differences of the densities.
inline void expect_gradients_match_differences(Target& target, const Vector& point, double tolerance) {
  const Points centre = target.evaluate(point.transpose());
  ASSERT_TRUE(centre.is_valid(0)) << centre.cells;
  for (Index i = 0; i < point.size(); ++i) {
    const double h = 2e-4 * std::abs(point[i]);
    Matrix around = point.transpose().replicate(4, 1);
    around.col(i) += h * Vector{{-2, -1, 1, 2}};
    const Points near = target.evaluate(around, Derivatives::none);
    const Vector stencil = Vector{{1, -8, 8, -1}} / (12 * h);
    const double likelihood = stencil.dot(near.log_likelihoods());
    const double prior = stencil.dot(near.log_priors());
    const std::string& name = target.model().parameters[i].name.text;
    EXPECT_NEAR(centre.likelihood_gradients()(0, i), likelihood, tolerance * (1 + std::abs(likelihood)))
        << name;
    EXPECT_NEAR(centre.prior_gradients()(0, i), prior, tolerance * (1 + std::abs(prior))) << name;
  }
}

}  // namespace shoal::testing
