#include "host/inference/model_kernels.hpp"

#include <algorithm>

namespace shoal {
namespace {

constexpr Index rows_per_tile = 2048;
constexpr Index most_tiles = 256;

void append_records(const std::vector<std::vector<double>>& columns, std::vector<double>& records) {
  for (std::size_t row = 0; !columns.empty() && row < columns[0].size(); ++row)
    for (const std::vector<double>& column : columns) records.push_back(column[row]);
}

}  // namespace

Index segment_count(const Model& model, const Schedule& schedule) {
  if (!model.states.empty()) return std::ssize(schedule.segments);
  return std::clamp<Index>((static_cast<Index>(schedule.rows()) + rows_per_tile - 1) / rows_per_tile, 1,
                           most_tiles);
}

std::vector<double> settings_for(const Schedule::Segment& segment, Coordinates coordinates) {
  std::vector<double> settings = segment.settings;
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
  std::vector<double> events;
  std::vector<Index> event_ranges{0};
  std::vector<std::vector<double>> settings(problems.front().segments.front().settings.size());
  for (const Schedule& problem : problems) {
    const Index first_row = row_ranges_.back();
    const Index first_event = event_ranges.back();
    // A problem with fewer segments than the others ends with empty ones.
    for (Index k = 0; k < segments_; ++k) {
      const Schedule::Segment& segment =
          problem.segments[std::min<Index>(k, std::ssize(problem.segments) - 1)];
      const auto end_row = static_cast<Index>(segment.end_row);
      row_ranges_.push_back(first_row + (model.states.empty() ? end_row * (k + 1) / segments_ : end_row));
      event_ranges.push_back(first_event + static_cast<Index>(segment.end_event));
      const std::vector<double> own = settings_for(segment, coordinates);
      for (std::size_t number = 0; number < own.size(); ++number) settings[number].push_back(own[number]);
    }
    append_records(problem.at_rows(code.columns), rows);
    append_records(problem.at_events(code.event_columns), events);
  }
  std::vector<double> constants;
  append_records(interpret(code.constants, settings[0].size(),
                           [&](graph::Op, int number) { return std::span(settings[number]); }),
                 constants);
  data_ = {{keep(backend, row_ranges_), keep(backend, rows)},
           {keep(backend, event_ranges), keep(backend, events)},
           keep(backend, constants)};
}

Program::Program(Backend& backend, const Model& model, Task task, Solver method,
                 std::span<const Schedule> problems, Coordinates coordinates)
    : make_([&backend, &model, task, problems, coordinates](Solver solver) {
        const bool has_given_rates = std::ranges::any_of(problems, &Schedule::has_given_rates);
        return ModelKernels(backend, model, generate_code(model, task, solver, has_given_rates), problems,
                            coordinates);
      }),
      first_(make_(method)),
      may_switch_(method == Solver::automatic && !model.states.empty()) {}

void Program::compile_implicit() {
  if (!implicit_) implicit_ = std::make_unique<ModelKernels>(make_(Solver::rodas5p));
}

void Program::follow(Plan plan) {
  if (plan == shared || plan == implicit) compile_implicit();
  plan_ = plan;
}

const void* ModelKernels::operator[](const std::string& name) const {
  const void*& handle = kernels_[name];
  if (handle == nullptr) handle = module().kernel(name.c_str());
  return handle;
}

}  // namespace shoal
