#include "host/inference/model_kernels.hpp"

#include <algorithm>

namespace shoal {
namespace {

constexpr Index rows_per_tile = 2048;
constexpr Index most_tiles = 256;

}  // namespace

Index segment_count(const Model& model, const Schedule& schedule) {
  if (!model.states.empty()) return 1;
  return std::clamp<Index>((static_cast<Index>(schedule.rows()) + rows_per_tile - 1) / rows_per_tile, 1,
                           most_tiles);
}

std::vector<double> settings_for(const Schedule& schedule, Coordinates coordinates) {
  std::vector<double> settings = schedule.settings;
  settings[natural_scale] = coordinates == Coordinates::natural ? 1 : 0;
  settings[with_jacobian] = coordinates == Coordinates::unconstrained ? 1 : 0;
  return settings;
}

template <class T>
kernel::Span<T> ModelKernels::keep(Backend& backend, const std::vector<T>& values) {
  const Buffer<T> buffer = backend.copy_of(values);
  memory_.push_back(buffer.owner);
  return buffer.span;
}

ModelKernels::ModelKernels(Backend& backend, const Model& model, const ModelCode& code,
                           std::span<const Schedule> problems, Coordinates coordinates)
    : module_(
          std::async(std::launch::async, [&backend, source = code.source] { return backend.load(source); })) {
  for (const Schedule& problem : problems) segments_ = std::max(segments_, segment_count(model, problem));
  std::vector<double> rows;
  std::vector<double> constants;
  for (const Schedule& problem : problems) {
    const std::vector<double> settings = settings_for(problem, coordinates);
    const auto values =
        interpret(code.constants, 1, [&](graph::Op, int number) { return std::span(&settings[number], 1); });
    const Index first = row_ranges_.back();
    for (Index segment = 1; segment <= segments_; ++segment) {
      row_ranges_.push_back(first + static_cast<Index>(problem.rows()) * segment / segments_);
      for (const std::vector<double>& value : values) constants.push_back(value[0]);
    }
    const auto columns = problem.at_rows(code.columns);
    for (std::size_t row = 0; row < problem.rows(); ++row)
      for (const std::vector<double>& column : columns) rows.push_back(column[row]);
  }
  data_ = {{keep(backend, row_ranges_), keep(backend, rows)}, keep(backend, constants)};
}

const void* ModelKernels::operator[](const std::string& name) const {
  const void*& handle = kernels_[name];
  if (handle == nullptr) handle = module().kernel(name.c_str());
  return handle;
}

}  // namespace shoal
