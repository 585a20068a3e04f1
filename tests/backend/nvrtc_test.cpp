// The real NVRTC compiles every kernel for an old and a new card. None of this needs a GPU.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <regex>

#include "host/backend/cuda/nvrtc_compiler.hpp"
#include "host/data/array_file.hpp"
#include "host/inference/bands.hpp"
#include "tests/support/problem.hpp"

namespace shoal::testing {
namespace {

using ::testing::HasSubstr;

/// The most bytes that any one kernel spills from registers.
int most_spilled(const std::string& report) {
  const std::regex figure(R"((\d+) bytes spill stores)");
  int most = -1;
  for (std::sregex_iterator match(report.begin(), report.end(), figure); match != std::sregex_iterator();
       ++match)
    most = std::max(most, std::stoi((*match)[1]));
  return most;
}

class Nvrtc : public ::testing::TestWithParam<int> {};

TEST_P(Nvrtc, CompilesEveryExampleWithFewSpills) {
  int examples = 0;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(SHOAL_EXAMPLES)) {
    if (path.extension() != ".shoal") continue;
    SCOPED_TRACE(path);
    const std::string source =
        generate_code(build_model({path, example(path.filename())}, {}, read_array)).source;
    const Cubin cubin =
        compile_cubin(source + fmt::format("static_assert(sizeof(shoal::kernel::EvaluateArguments) == {});",
                                           sizeof(kernel::EvaluateArguments)),
                      GetParam());
    EXPECT_TRUE(cubin.image.starts_with("\177ELF"));
    for (const char* entry : {"shoal_gradient", "shoal_total"})
      EXPECT_THAT(cubin.report, HasSubstr(fmt::format("entry function '{}' for 'sm_{}'", entry, GetParam())));
    EXPECT_THAT(most_spilled(cubin.report), ::testing::AllOf(::testing::Ge(0), ::testing::Le(1024)))
        << cubin.report;
    RecordProperty(path.stem(), cubin.report);
    ++examples;
  }
  EXPECT_GE(examples, 3);
}

TEST_P(Nvrtc, CompilesTheEnsembleKernelsAndASymplecticSolver) {
  const Model model = build_model({"all.shoal", R"(a ~ gamma(2, rate = 2) in (0.5, 9)
b ~ beta(2, 3) in (0.1, 1)
x(0) = a
x'(0) = 0
x'' = -b * sin(x)
observe y ~ negbinomial(size = b, mean = x^2)
observe z ~ binomial(100, b))"});
  const Cubin cubin =
      compile_cubin(generate_code(model, {Task::simulate, Solver::kahanli6}).source + Bands::source +
                        fmt::format("static_assert(sizeof(shoal::kernel::SimulateArguments) == {} && "
                                    "sizeof(shoal::kernel::SiftArguments) == {});",
                                    sizeof(kernel::SimulateArguments), sizeof(kernel::SiftArguments)),
                    GetParam());
  for (const char* entry : {"shoal_draw", "shoal_simulate", "shoal_sift"})
    EXPECT_THAT(cubin.report, HasSubstr(fmt::format("entry function '{}'", entry)));
}

TEST_P(Nvrtc, CompilesEventsAndTheImplicitMethod) {
  const Model model = build_model(
      {"all.shoal", example("oral.shoal") + "when central < V: gut = gut + floor(t)\nreport r = flow(C, 2)"});
  for (const Task task : {Task::evaluate, Task::simulate})
    EXPECT_THAT(compile_cubin(generate_code(model, {task, Solver::rodas5p, true}).source, GetParam()).report,
                HasSubstr("entry function"));
  EXPECT_THAT(
      compile_cubin("#define SHOAL_WITHOUT_GRADIENT\n" + generate_code(model).source, GetParam()).report,
      HasSubstr("entry function 'shoal_value'"));
}

TEST_P(Nvrtc, CompilesLoopsReverseModeAndSharedLaunches) {
  const Model model = build_model({"all.shoal",
                                   "f = mlp(1, 30, 30, 1, activation = gelu) ~ normal(0, 1)\nx(0) = 1\nx' = "
                                   "f(x)\nwhen x > 2: x = 0\nobserve y ~ normal(x, 1)"});
  EXPECT_THAT(
      compile_cubin("#include \"kernels/shared_entry.hpp\"\n" + generate_code(model).source, GetParam())
          .report,
      HasSubstr("shoal_total"));
}

TEST_P(Nvrtc, CompilesTheSamplersWithoutSpills) {
  const Cubin cubin =
      compile_cubin(SamplerKernels::source(Method::nuts) +
                        fmt::format("static_assert(sizeof(shoal::kernel::ChainArguments) == {});",
                                    sizeof(kernel::ChainArguments)),
                    GetParam());
  for (const char* entry : {"hmc_start", "hmc_drift", "hmc_kick", "hmc_accept", "jump_propose", "jump_decide",
                            "save_draw", "nuts_advance"})
    EXPECT_THAT(cubin.report, HasSubstr(fmt::format("entry function 'shoal_{}'", entry)));
  EXPECT_EQ(most_spilled(cubin.report), 0) << cubin.report;
}

TEST_P(Nvrtc, CompilesEveryFunctionAndSpecialFunction) {
  const Model model = build_model({"all.shoal", R"(a ~ gamma(b, rate = 2) in (0.5, 9)
b ~ student_t(a0, 0, 1) in (0.1, inf)
a0 ~ lognormal(0, 1) in (1, inf)
observe y ~ negbinomial(size = b, mean = a^b + tanh(b) + atan(a) + floor(b) + sqrt(a) + tan(a) + expm1(a) + sin(a) + cos(a)))"});
  EXPECT_THAT(compile_cubin(generate_code(model).source, GetParam()).report, HasSubstr("shoal_total"));
}

INSTANTIATE_TEST_SUITE_P(Architectures, Nvrtc, ::testing::Values(75, 90),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace shoal::testing
