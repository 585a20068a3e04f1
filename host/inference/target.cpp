#include "host/inference/target.hpp"

#include <algorithm>

namespace shoal {
namespace {

constexpr Index rows_per_tile = 2048;
constexpr Index most_tiles = 256;

}  // namespace

Index segment_count(const Model& model, const Schedule& schedule) {
  if (!model.states.empty()) return 1;
  return std::clamp<Index>(round_up(static_cast<Index>(schedule.rows()), rows_per_tile) / rows_per_tile, 1,
                           most_tiles);
}

Target::Target(Backend& backend, const Model& model, std::span<const Schedule> problems,
               Coordinates coordinates)
    : backend_(backend), model_(model), problems_(problems) {
  const ModelCode code = generate_code(model);
  outputs_per_row_ = static_cast<Index>(code.outputs);
  module_ = backend.load(code.source);
  gradient_kernel_ = module_->kernel("shoal_gradient");
  value_kernel_ = module_->kernel("shoal_value");
  total_kernel_ = module_->kernel("shoal_total");
  for (const Schedule& problem : problems) segments_ = std::max(segments_, segment_count(model, problem));
  bind(code, coordinates);
}

void Target::bind(const ModelCode& code, Coordinates coordinates) {
  std::vector<Index> ranges{0};
  std::vector<double> data;
  std::vector<double> constants;
  for (const Schedule& problem : problems_) {
    std::vector<double> settings = problem.settings;
    settings[natural_scale] = coordinates == Coordinates::natural ? 1 : 0;
    if (settings_.empty()) settings_ = settings;
    const auto values =
        interpret(code.constants, 1, [&](graph::Op, int number) { return std::span(&settings[number], 1); });
    const Index first = ranges.back();
    for (Index segment = 1; segment <= segments_; ++segment) {
      ranges.push_back(first + static_cast<Index>(problem.rows()) * segment / segments_);
      for (const std::vector<double>& value : values) constants.push_back(value[0]);
    }
    const auto columns = problem.at_rows(code.columns);
    for (std::size_t row = 0; row < problem.rows(); ++row)
      for (const std::vector<double>& column : columns) data.push_back(column[row]);
  }
  row_ranges_ = backend_.copy_of(ranges);
  data_ = backend_.copy_of(data);
  constants_ = backend_.copy_of(constants);
}

DeviceRows Target::make_workspace(Index chains) const {
  return {backend_, segments_ * (kernel::partial_gradient + dimension()), chains};
}

kernel::EvaluateArguments Target::arguments(const DeviceRows& points, const DeviceRows& workspace) const {
  const Index problems = std::ssize(problems_);
  return {.grid = {round_up(points.chains() / problems, backend_.width()), segments_, problems},
          .points = points.view(),
          .workspace = workspace.view(),
          .row_ranges = row_ranges_.span,
          .data = data_.span,
          .constants = constants_.span,
          .solver = solver};
}

void Target::add_launches(std::vector<Launch>& launches, const DeviceRows& points,
                          const DeviceRows& workspace, Derivatives derivatives) const {
  add_launches(launches, arguments(points, workspace), derivatives);
}

void Target::add_launches(std::vector<Launch>& launches, kernel::EvaluateArguments arguments,
                          Derivatives derivatives) const {
  launches.emplace_back(derivatives == Derivatives::gradient ? gradient_kernel_ : value_kernel_, arguments);
  arguments.grid.segments = 1;
  launches.emplace_back(total_kernel_, arguments);
}

Points Target::run(const Matrix& positions, Derivatives derivatives, const Matrix& limits,
                   const DeviceRows& outputs) {
  const kernel::PointLayout layout{dimension()};
  const Index count = positions.rows();
  const Index lanes = round_up(count, backend_.width());
  const Index problems = std::ssize(problems_);
  Matrix block = Matrix::Zero(lanes, layout.rows());
  block.topLeftCorner(count, dimension()) = positions;
  block.col(layout.status()).tail(lanes - count).setConstant(kernel::skipped);
  const DeviceRows points(backend_, layout.rows(), lanes * problems);
  points.upload(block.replicate(problems, 1));
  const DeviceRows workspace = make_workspace(points.chains());

  kernel::EvaluateArguments launch = arguments(points, workspace);
  launch.outputs = outputs.view();
  const DeviceRows own_limits(backend_, limits.cols(), points.chains());
  if (limits.size() > 0) own_limits.upload(limits);
  launch.limits = own_limits.view();
  std::vector<Launch> launches;
  add_launches(launches, launch, derivatives);
  backend_.run(launches);
  (derivatives == Derivatives::gradient ? gradient_count : value_count) +=
      static_cast<double>(count * problems);

  std::vector<Index> kept;
  for (Index k = 0; k < points.chains(); ++k)
    if (k % lanes < count) kept.push_back(k);
  return Points{points.download()}.select(kept);
}

Points Target::evaluate(const Matrix& positions, Derivatives derivatives, const Matrix& limits) {
  return run(positions, derivatives, limits, {});
}

Matrix Target::outputs(const Matrix& positions) {
  const Index count = static_cast<Index>(schedule().rows()) * outputs_per_row_;
  const DeviceRows outputs(backend_, count, positions.rows());
  outputs.upload(Matrix::Constant(positions.rows(), count, NAN));
  run(positions, Derivatives::none, {}, outputs);
  return outputs.download();
}

Matrix Target::compute(const std::vector<Expr>& expressions, const Matrix& positions,
                       const Vector& local) const {
  const auto count = static_cast<std::size_t>(positions.rows());
  const auto values = interpret(expressions, count, [&](graph::Op op, int number) {
    if (op == graph::Op::setting) return std::span(&settings_[number], 1);
    return std::span(op == graph::Op::local ? local.data() : positions.col(number).data(), count);
  });
  Matrix result(positions.rows(), std::ssize(values));
  for (Index k = 0; k < result.cols(); ++k) result.col(k) = Vector::Map(values[k].data(), result.rows());
  return result;
}

}  // namespace shoal
