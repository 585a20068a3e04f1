#include "bench/yardstick.hpp"

#include "host/support/stopwatch.hpp"

#define main yardstick_main  // NOLINT
#include SHOAL_YARDSTICK
#undef main

double shoal::run_yardstick(const double* points, int count, double* results) {
  constexpr int example_order[8] = {0, 2, 1, 3, 4, 5, 6, 7};
  double log_pelts[states][years];
  for (int n = 0; n < states * years; ++n)
    log_pelts[n / years][n % years] = std::log(pelts[n / years][n % years]);
  double seconds = 0;
  for (int first = 0; first < count; first += width) {
    Real block[8] = {};
    for (int n = 0; n < 8 * width; ++n) block[example_order[n % 8]][n / 8] = points[8 * first + n];
    const Stopwatch stopwatch;
    const Result result = evaluate(block, log_pelts);
    seconds += stopwatch.seconds();
    for (int lane = 0; lane < width; ++lane) {
      *results++ = result.log_likelihood[lane];
      for (const int i : example_order) *results++ = result.gradient[i][lane];
    }
  }
  return seconds;
}
