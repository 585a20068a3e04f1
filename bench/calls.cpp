// Prints the seconds that one call of the C++ interface takes.
// Usage: shoal_calls COMMAND MODEL DATA RUN FOLDER
#include <shoal/shoal.hpp>

#include <chrono>
#include <cstdio>

namespace shoal {
namespace {

void call(const std::vector<std::string>& words) {
  const std::string& folder = words.at(5);
  const auto problem = [&] { return read_problem(words[2], words[3]); };
  const auto seeded = [](auto options) {
    options.seed = 1;
    return options;
  };
  CalibrateOptions calibrating;
  calibrating.replicates = 20;
  const std::map<std::string, std::function<void()>> commands{
      {"check", [&] { check(problem()); }},
      {"sample", [&] { sample(problem(), folder, seeded(SampleOptions{})); }},
      {"optimize", [&] { optimize(problem(), folder, seeded(OptimizeOptions{})); }},
      {"variational", [&] { variational(problem(), folder, seeded(VariationalOptions{})); }},
      {"simulate", [&] { simulate(problem(), folder, seeded(SimulateOptions{})); }},
      {"calibrate", [&] { calibrate(problem(), folder, seeded(calibrating)); }},
      {"predict", [&] { predict(words[4], std::nullopt, folder, seeded(SimulateOptions{})); }},
      {"summary", [&] { read_run(words[4]); }},
      {"compare", [&] {
         save_comparison(compare({words[4], words[4]}), folder);
       }}};
  commands.at(words[1])();
}

}  // namespace
}  // namespace shoal

int main(int count, char** words) try {
  const auto start = std::chrono::steady_clock::now();
  shoal::call({words, words + count});
  std::printf("%g\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
