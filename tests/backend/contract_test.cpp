// What every backend must do. The GPU check runs these on a card, and CI on the stand-in.
#include <Random123/philox.h>
#include <gmock/gmock.h>

#include <numeric>

#include "host/backend/cpu/cpu_backend.hpp"
#include "host/backend/devices.hpp"
#include "host/diagnostics/statistics.hpp"
#include "host/inference/ensemble.hpp"
#include "shoal/error.hpp"
#include "tests/support/problem.hpp"

namespace shoal::testing {
namespace {

class Contract : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const std::string& name = GetParam();
    try {
      backend = name == "cuda" ? open_gpu(0) : make_cpu_backend({.width = name.back() - '0'});
    } catch (const Error& error) {
      if (name == "cuda" && std::getenv("SHOAL_REQUIRE_CUDA") != nullptr) FAIL() << error.what();
      GTEST_SKIP() << error.what();
    }
  }

  struct Arguments {
    kernel::Grid grid;
    kernel::Rows rows;
  };

  /// Runs `body`, in which `cells` are the item's, over a grid, on rows that begin as zeros.
  Matrix run(const std::string& body, kernel::Grid grid, Index rows, int launches = 1) {
    const auto module = backend->load(R"(#include "kernels/entry.hpp"
#include "kernels/random.hpp"
namespace shoal::kernel {
struct Arguments { Grid grid; Rows rows; };
SHOAL_INLINE void work(const Arguments& arguments, const Item& item) {
  const Cells cells(arguments.rows, item);)" +
                                      body + R"(}}
SHOAL_ENTRY(entry, shoal::kernel::Arguments, shoal::kernel::work))");
    const DeviceRows memory(*backend, rows, grid.chains);
    memory.clear();
    backend->run(std::vector(launches, Launch(module->kernel("entry"), Arguments{grid, memory.view()})));
    return memory.download();
  }

  std::unique_ptr<Backend> backend;
};

TEST_P(Contract, RunsEachWorkItemOnceForEachLaunch) {
  const Matrix cells = run("cells.add(item.segment, to_real(lane_numbers() + item.column ));", {40, 3}, 3, 2);
  for (Index column = 0; column < 40; ++column)
    EXPECT_EQ(cells.row(column), Eigen::RowVector3d::Constant(static_cast<double>(2 * column)));
}

TEST_P(Contract, PhiloxIsBitForBitThatOfRandom123) {
  const Matrix words = run(R"(
    const Bits chain = reinterpret<Bits>(lane_numbers() + item.column);
    const Block block = philox({{chain, Bits{} + 0xffffffffULL, chain * 77777ULL, Bits{} + 5ULL}}, 0xfedcba9876543210ULL);
    for (int k = 0; k < 4; ++k) cells.set(k, to_real(reinterpret<Int>(block.word[k])));)",
                           {64}, 4);
  for (std::uint32_t chain = 0; chain < 64; ++chain) {
    const auto expected =
        r123::Philox4x32()({{chain, 0xffffffff, chain * 77777, 5}}, {{0x76543210, 0xfedcba98}});
    for (int k = 0; k < 4; ++k) EXPECT_EQ(words(chain, k), expected[k]);
  }
}

TEST_P(Contract, NormalDrawsHaveTheRightMomentsAndAreUncorrelated) {
  constexpr Index count = 16384;
  const Matrix z =
      run("Random random(7, lane_numbers() + item.column, Int{}, Purpose::momentum);"
          "for (int k = 0; k < 4; ++k) cells.set(k, random.normal());",
          {count}, 4);
  const double error = 1 / std::sqrt(count);
  EXPECT_LT(z.colwise().mean().cwiseAbs().maxCoeff(), 4.5 * error);
  EXPECT_LT((z.transpose() * z / count - Matrix::Identity(4, 4)).cwiseAbs().maxCoeff(),
            4.5 * std::sqrt(2) * error);
  EXPECT_NEAR(z.array().pow(4).mean(), 3, 4.5 * std::sqrt(96 / 4) * error);
}

TEST_P(Contract, SumsOnlyTheChainsOfEachRow) {
  const DeviceRows rows(*backend, 2, 101);
  rows.upload((Matrix(101, 2) << Vector::LinSpaced(101, 0, 100), Vector::Ones(101)).finished());
  EXPECT_THAT(backend->row_sums(rows.view(), 101), ::testing::ElementsAre(5050, 101));
}

TEST_P(Contract, SortsEachRunApart) {
  EXPECT_THAT(backend->sort_order(std::vector{3.0, -1.0, 2.0, 0.5, HUGE_VAL, -7.0}, 3),
              ::testing::ElementsAre(1, 2, 0, 2, 0, 1));
}

TEST_P(Contract, SortsEachRunWhereItLies) {
  std::vector values{3.0, -1.0, 2.0, 0.5, HUGE_VAL, -7.0};
  const Buffer<double> buffer = backend->copy_of(values);
  backend->sort_runs(buffer.span, 3);
  backend->download<double>(values, buffer.span);
  EXPECT_THAT(values, ::testing::ElementsAre(-1, 2, 3, -7, 0.5, HUGE_VAL));
}

TEST_P(Contract, BandsInBoundedMemoryAreThoseOfAllTheTrajectories) {
  Problem problem("k ~ gamma(2, rate = 4)\nx(0) = 30\nx' = -k * x\nobserve y ~ poisson(x)",
                  "time,y\n0,0\n2,0\n", Coordinates::natural, *backend);
  Simulator simulator(*backend, problem.model, problem.schedule);
  constexpr Index count = 50001;
  const Ensemble ensemble = run_ensemble(simulator, {.origin = {3}, .trajectories = count});
  const Matrix all = simulator.sample({3}, count).outputs;
  for (Index k = 0; k < all.cols(); ++k) {
    const Spread band = ensemble.cells[k].value_or(Spread{});
    EXPECT_NEAR(band.mean, all.col(k).mean(), 1e-10);
    EXPECT_NEAR(band.sd * band.sd, variance(all.col(k)), 1e-9);
    EXPECT_THAT(band.quantiles, ::testing::Pointwise(::testing::DoubleNear(1e-12),
                                                     {quantile(all.col(k), 0.05), quantile(all.col(k), 0.5),
                                                      quantile(all.col(k), 0.95)}));
  }
  EXPECT_NEAR(all.col(3).mean(), 30 / 2.25, 4.5 * std::sqrt(variance(all.col(3)) / count));
}

TEST_P(Contract, RefusesACopyOfTheWrongSizeAndAMissingKernel) {
  const Buffer<double> buffer = backend->allocate<double>(3);
  EXPECT_THROW(backend->upload<double>(buffer.span, std::vector(4, 0.0)), std::length_error);
  EXPECT_THROW(backend->load(SamplerKernels::source(Method::hmc))->kernel("absent"), Error);
  EXPECT_THROW(backend->load("not C++"), Error);
}

TEST_P(Contract, GivesTheDensityAndGradientOfTheWidestCpuLanes) {
  const Matrix points = scattered(lynx_hare_centre(), 77, 0.2);
  const std::string model = example("lynx_hare.shoal");
  const Points here =
      Problem(model, example("lynx_hare.csv"), Coordinates::natural, *backend).target.evaluate(points);
  const Points there = Problem(model, example("lynx_hare.csv")).target.evaluate(points);
  EXPECT_TRUE(here.log_likelihoods().isApprox(there.log_likelihoods(), 1e-9));
  EXPECT_TRUE(here.log_priors().isApprox(there.log_priors(), 1e-12));
  EXPECT_TRUE(here.likelihood_gradients().isApprox(there.likelihood_gradients(), 1e-8));
}

TEST_P(Contract, GivesTheSpecialFunctionsOfTheWidestCpuLanes) {
  const std::string model = R"(a ~ gamma(b, rate = 2) in (0.5, 9)
b ~ student_t(4, c, 1) in (0.1, inf)
c ~ normal(0, 1) in (-1, inf)
observe y ~ negbinomial(mean = a^c + tanh(b) + atan(a) + floor(b) + sqrt(a) + tan(c) + expm1(c), size = b))";
  const Matrix points = scattered(Vector{{2, 3, 0.4}}, 20, 0.2);
  const Points here = Problem(model, "y\n0\n4\n31\n", Coordinates::natural, *backend).target.evaluate(points);
  EXPECT_TRUE(here.cells.isApprox(Problem(model, "y\n0\n4\n31\n").target.evaluate(points).cells, 1e-8));
}

TEST_P(Contract, GivesTheEventsAndStiffSolvesOfTheWidestCpuLanes) {
  const std::string model = R"(data w linear
k, l, c ~ flat()
dose gut lag l
gut(0) = 0
gut' = -exp(k) * gut
x(0) = 0
x' = exp(k) * gut - 0.2 * w * if(x > c, 2 * x - c, x)
observe y ~ lognormal(log(flow(x, 2)), 1) censored low)";
  const std::string data = "time,amt,rate,ii,ss,w,y,low\n0,9,2,8,1,1,,\n3,0,0,0,0,2,4,0\n4,0,0,0,0,1,5,1\n";
  const Matrix points = scattered(Vector{{4, 1, 2}}, 20, 0.6);
  const auto evaluate = [&](Backend& device) {
    Problem problem(model, data, Coordinates::natural, device);
    EXPECT_TRUE(problem.target.notice_stiffness(points, Vector::Constant(20, HUGE_VAL), 0));
    return problem.target.evaluate(points);
  };
  const Points here = evaluate(*backend);
  const Points there = evaluate(cpu());
  EXPECT_EQ(here.count(kernel::ok), 20);
  EXPECT_TRUE(here.log_likelihoods().isApprox(there.log_likelihoods(), 1e-6));
  EXPECT_TRUE(here.likelihood_gradients().isApprox(there.likelihood_gradients(), 1e-4));
}

/// x' = -k x with lognormal noise of known size is a linear regression of log x, so k is normal.
TEST_P(Contract, EachMethodFindsAKnownPosterior) {
  Problem problem("k ~ uniform(-10, 10)\nx(0) = 1\nx' = -k * x\nobserve x ~ lognormal(log(x), 0.1)",
                  "time,x\n1,0.6\n2,0.4\n", Coordinates::unconstrained, *backend);
  for (const Method method : {Method::hmc, Method::nuts, Method::mh}) {
    const Posterior posterior = problem.sample({.chains = 100}, method);
    const VariableSummary& k = posterior.summary[0];
    EXPECT_THAT(posterior.problems, ::testing::IsEmpty());
    EXPECT_NEAR(k.mean, -(std::log(0.6) + 2 * std::log(0.4)) / 5, 4.5 * k.mcse_mean);
    EXPECT_NEAR(k.sd * std::sqrt(5) / 0.1, 1, 4.5 / std::sqrt(2 * k.ess_tail));
  }
}

TEST_P(Contract, SamplesAHierarchicalModelUnderABorderedMetric) {
  std::string data = "id,y\n";
  for (int id = 0; id < 50; ++id) data += std::to_string(id) + ",3\n";
  Problem problem("m ~ normal(0, 1)\ne[id] ~ normal(m, 1)\nobserve y ~ normal(e[id], 1)", data,
                  Coordinates::unconstrained, *backend);
  const Posterior posterior = problem.sample();
  EXPECT_THAT(posterior.problems, ::testing::IsEmpty());
  EXPECT_NEAR(posterior.summary[0].mean, 3 * 25.0 / 26, 4.5 * posterior.summary[0].mcse_mean);
}

TEST_P(Contract, AWholeFitAgreesWithTheCpuAndRepeatsExactly) {
  const std::string model = example("lynx_hare.shoal");
  Problem problem(model, example("lynx_hare.csv"), Coordinates::unconstrained, *backend);
  const Posterior here = problem.sample({.seed = 1});
  const Posterior there =
      Problem(model, example("lynx_hare.csv"), Coordinates::unconstrained).sample({.seed = 2});
  EXPECT_THAT(here.problems, ::testing::IsEmpty());
  for (std::size_t k = 0; k < here.summary.size(); ++k)
    EXPECT_NEAR(here.summary[k].mean, there.summary[k].mean,
                4.5 * std::hypot(here.summary[k].mcse_mean, there.summary[k].mcse_mean));
  EXPECT_TRUE(problem.sample({.seed = 1}).variables.all() == here.variables.all());
}

INSTANTIATE_TEST_SUITE_P(Devices, Contract, ::testing::Values("cpu1", "cpu2", "cpu4", "cpu8", "cuda"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace shoal::testing
