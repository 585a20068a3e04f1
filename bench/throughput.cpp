// Gradients and effective draws a second against the number of chains, on each kind of device.
#include <benchmark/benchmark.h>

#include "host/backend/cpu/cpu_backend.hpp"
#include "host/backend/devices.hpp"
#include "shoal/error.hpp"
#include "tests/support/problem.hpp"

namespace shoal {
namespace {

/// Whole fits of the lynx-hare example, without compiling or saving. Gradients are those of the sampling
/// phase, over its time; effective draws are over the time of the whole fit.
void fit(benchmark::State& state, Backend* backend) {
  testing::Problem problem(testing::example("lynx_hare.shoal"), testing::example("lynx_hare.csv"),
                           Coordinates::unconstrained, *backend);
  const SamplerKernels kernels(*backend, Method::hmc);
  SamplerOptions options{.chains = state.range(0)};
  Cost sampling;
  double ess = 0;
  while (state.KeepRunning()) {
    const Posterior posterior = sample_posterior(problem.target, kernels, options);
    if (!posterior.problems.empty()) state.SkipWithError(posterior.problems.front().c_str());
    sampling.gradients += posterior.sampling.gradients;
    sampling.seconds += posterior.sampling.seconds;
    double least = HUGE_VAL;
    for (const VariableSummary& row : posterior.summary)
      least = std::min({least, row.ess_bulk, row.ess_tail});
    ess += least;
    ++options.seed;
  }
  state.counters["gradients/s"] = sampling.gradients / sampling.seconds;
  state.counters["ESS"] = {ess, benchmark::Counter::kIsRate};
}

void add(const char* name, Backend& backend, int most_chains) {
  benchmark::RegisterBenchmark(name, fit, &backend)
      ->ArgName("chains")
      ->RangeMultiplier(4)
      ->Range(16, most_chains)
      ->UseRealTime()
      ->Unit(benchmark::kMillisecond);
}

}  // namespace
}  // namespace shoal

int main(int count, char** words) {
  benchmark::Initialize(&count, words);
  const auto scalar = shoal::make_cpu_backend({.threads = 1, .width = 1});
  const auto simd = shoal::make_cpu_backend({.threads = 1});
  const auto threads = shoal::make_cpu_backend();
  shoal::add("scalar", *scalar, 1024);
  shoal::add("simd", *simd, 4096);
  shoal::add("threads", *threads, 4096);
  benchmark::AddCustomContext("threads", threads->description());
  std::unique_ptr<shoal::Backend> gpu;
  try {
    gpu = shoal::open_gpu(0);
    shoal::add("gpu", *gpu, 65536);
    benchmark::AddCustomContext("gpu", gpu->description());
  } catch (const shoal::Error& error) {
    benchmark::AddCustomContext("gpu", std::string("not measured: ") + error.what());
  }
  benchmark::RunSpecifiedBenchmarks();
}
