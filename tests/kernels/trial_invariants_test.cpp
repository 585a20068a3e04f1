// What must not change the density and gradient of a random trial with doses, an input and a switch.
#include <fmt/format.h>

#include <random>

#include "host/backend/cpu/cpu_backend.hpp"
#include "tests/support/expect.hpp"

namespace shoal::testing {
namespace {

struct Layout {
  double origin = 0;
  double hour = 1;
  double milligram = 1;
  bool writes_doses_out = false;
  bool reverses_subjects = false;
  bool has_spare_rows = false;
  int width = 0;
  int threads = 0;
  double rtol = default_rtol;
};

std::string subject_rows(int id, const Layout& layout) {
  std::mt19937 random(id);
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  std::multimap<double, std::string> rows;
  const double rate = id % 2 * between(10, 90) * layout.milligram / layout.hour;
  for (int n = 0; n < (layout.writes_doses_out ? 4 : 1); ++n)
    rows.emplace(1 + 6 * n, fmt::format("{},{},{},{},.,.", 50 * layout.milligram, rate, 6 * layout.hour,
                                        layout.writes_doses_out ? 0 : 3));
  for (int n = 0; n < 6; ++n) {
    const double time = between(4, 30);
    const double weight = between(0.5, 2);
    rows.emplace(time, fmt::format("0,0,0,0,{},{}", weight, between(5, 40)));
  }
  for (const double time : {2.0, 99.0})
    if (layout.has_spare_rows) rows.emplace(time, "0,0,0,0,.,.");
  std::string text;
  for (const auto& [time, cells] : rows)
    text += fmt::format("{},{},{}\n", id, layout.origin + time * layout.hour, cells);
  return text;
}

Points evaluate(const Layout& layout) {
  const std::string model = fmt::format(R"(time time from {0}
series id
data w linear
hour = {1}
mg = {2}
ka, k, l, tau, s ~ flat()
dose gut lag l * hour
gut(0) = 0
gut' = -ka / hour * gut
x(0) = 0
x' = (ka * gut - if(t < {0} + tau * hour, k, 2 * k) * w * x) / hour
observe y ~ lognormal(log(x / mg), s))",
                                        layout.origin, layout.hour, layout.milligram);
  std::string data = "id,time,amt,rate,ii,addl,w,y\n";
  for (int n = 1; n <= 5; ++n) data += subject_rows(layout.reverses_subjects ? 6 - n : n, layout);
  const auto backend = make_cpu_backend({.threads = layout.threads, .width = layout.width});
  Problem problem(model, data, Coordinates::natural, *backend);
  problem.target.solver = {layout.rtol, layout.rtol / 1000, largest_step_budget};
  return problem.target.evaluate(scattered(Vector{{1, 0.1, 1, 15, 0.5}}, 21, 0.3));
}

TEST(TrialInvariants, NoneOfTheseMatters) {
  const Points base = evaluate({});
  ASSERT_EQ(base.count(kernel::ok), base.size());
  int number = 0;
  for (const auto& [layout, tolerance] :
       std::vector<std::pair<Layout, double>>{{{.origin = 5000}, 1e-5},
                                              {{.hour = 3600}, 1e-5},
                                              {{.milligram = 1e-12}, 1e-5},
                                              {{.writes_doses_out = true}, 1e-13},
                                              {{.reverses_subjects = true}, 1e-13},
                                              {{.has_spare_rows = true}, 0},
                                              {{.width = 1}, 1e-5},
                                              {{.threads = 1}, 0},
                                              {{.rtol = 1e-8}, 1e-5}}) {
    SCOPED_TRACE(number++);
    const Points other = evaluate(layout);
    for (Index k = 0; k < base.size(); ++k) {
      EXPECT_LE(std::abs(other.log_likelihoods()[k] / base.log_likelihoods()[k] - 1), tolerance);
      EXPECT_LE((other.gradient(k) - base.gradient(k)).norm(), 10 * tolerance * base.gradient(k).norm());
    }
  }
}

}  // namespace
}  // namespace shoal::testing
