// The cost of a model's value and of its gradient, on one core, at the points of a file.
//
// Usage: shoal_gradients MODEL DATA POINTS [auto|forward|reverse]. POINTS has a column for each parameter.
#include <fmt/format.h>

#include "host/backend/cpu/cpu_backend.hpp"
#include "host/data/array_file.hpp"
#include "host/data/groups.hpp"
#include "host/inference/target.hpp"
#include "host/support/files.hpp"
#include "host/support/stopwatch.hpp"

namespace shoal {
namespace {

/// The best of many tries, in microseconds for each point, without copying in and out.
double cost(const Target& target, const Points& start, Derivatives derivatives) {
  const DeviceRows points(target.backend(), start.layout().rows(), start.size());
  const DeviceRows workspace = target.make_workspace(start.size());
  points.upload(start.cells);
  std::vector<Launch> launches;
  target.add_launches(launches, points, workspace, derivatives);
  double best = HUGE_VAL;
  for (const Stopwatch all; all.seconds() < 1;) {
    const Stopwatch one;
    target.backend().run(launches);
    best = std::min(best, one.seconds());
  }
  return 1e6 * best / static_cast<double>(start.size());
}

void measure(const std::vector<std::string>& words) {
  Model model = build_model({words.at(1), read_file(words.at(1))}, {}, read_array);
  if (words.size() > 4)
    model.differentiation = static_cast<Differentiation>(words[4] == "forward"   ? 1
                                                         : words[4] == "reverse" ? 2
                                                                                 : 0);
  Schedule schedule = make_schedule(model, Table(words.at(2), read_file(words.at(2)), wanted_columns(model)));
  expand_groups(model, schedule);
  const Table table(words.at(3), read_file(words.at(3)), {model.parameters[0].name.text});
  Matrix positions(table.rows(), model.parameters.size());
  for (Index i = 0; i < positions.cols(); ++i)
    positions.col(i) = Vector::Map(
        table.numbers(table.find(model.parameters[i].name.text).value_or(0)).data(), positions.rows());

  const auto backend = make_cpu_backend({.threads = 1});
  Target target(*backend, model, schedule, Coordinates::natural);
  const Points points = target.evaluate(positions);
  fmt::print("{{\"value\": {:.4g}, \"gradient\": {:.4g}, \"failed\": {}}}\n",
             cost(target, points, Derivatives::none), cost(target, points, Derivatives::gradient),
             points.size() - points.count(kernel::ok));
}

}  // namespace
}  // namespace shoal

int main(int count, char** words) try {
  shoal::measure({words, words + count});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
