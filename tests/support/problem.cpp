#include "tests/support/problem.hpp"

#include "host/backend/cpu/cpu_backend.hpp"
#include "host/data/groups.hpp"
#include "host/inference/simulator.hpp"
#include "host/support/files.hpp"

namespace shoal::testing {

Backend& cpu() {
  static const std::unique_ptr<Backend> backend = make_cpu_backend();
  return *backend;
}

/// Found from the program's place, so that the GPU check's folder can be moved.
std::string example(const std::string& file) {
  return read_file(std::filesystem::canonical("/proc/self/exe").parent_path() / "../examples" / file);
}

namespace {

Schedule bound(Model& model, const std::string& data_text, Differentiation mode) {
  model.differentiation = mode;
  Schedule schedule = make_schedule(model, Table("data.csv", data_text, wanted_columns(model)));
  expand_groups(model, schedule);
  return schedule;
}

}  // namespace

Problem::Problem(const std::string& model_text, const std::string& data_text, Coordinates coordinates,
                 Backend& backend, Solver method, Differentiation mode)
    : model(build_model({"model.shoal", model_text})),
      schedule(bound(model, data_text, mode)),
      target(backend, model, schedule, coordinates, method) {}

Points Problem::at(const std::vector<double>& position) {
  const Matrix row = Matrix::Map(position.data(), 1, std::ssize(position));
  const Points point = target.evaluate(row);
  return target.notice_stiffness(row, point.steps(), 0) ? target.evaluate(row) : point;
}

Vector Problem::outputs(const std::vector<double>& parameters) {
  Simulator simulator(target.backend(), model, schedule, target.method());
  simulator.solver = target.solver;
  return simulator.sample({0, Matrix::Map(parameters.data(), 1, std::ssize(parameters))}, 1).outputs.row(0);
}

Posterior Problem::sample(const SamplerOptions& options, Method method) {
  return sample_posterior(target, SamplerKernels(target.backend(), method), options);
}

Vector lynx_hare_centre() { return Vector{{0.55, 0.8, 0.028, 0.024, 34, 5.9, 0.25, 0.25}}; }

Matrix scattered(const Vector& centre, Index count, double sd) {
  Streams streams(1);
  Matrix points(count, centre.size());
  for (Index k = 0; k < count; ++k)
    points.row(k) = centre.array() * (sd * streams.normals(centre.size())).array().exp();
  return points;
}

}  // namespace shoal::testing
