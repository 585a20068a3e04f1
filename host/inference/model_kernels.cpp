#include "host/inference/model_kernels.hpp"

#include <algorithm>

namespace shoal {
namespace {

void append_records(const std::vector<std::vector<double>>& columns, std::vector<double>& records) {
  for (std::size_t row = 0; !columns.empty() && row < columns[0].size(); ++row)
    for (const std::vector<double>& column : columns) records.push_back(column[row]);
}

}  // namespace

template <class T>
kernel::Span<T> ModelKernels::keep(Backend& backend, const std::vector<T>& values) {
  const Buffer<T> buffer = backend.copy_of(values);
  memory_.push_back(buffer.owner);
  return buffer.span;
}

ModelKernels::ModelKernels(Backend& backend, const Model& model, const ModelCode& code,
                           std::span<const Schedule> problems, Coordinates coordinates)
    : backend_(backend),
      model_(model),
      coordinates_(coordinates),
      constants_(code.constants),
      module_(
          std::async(std::launch::async, [&backend, source = code.source] { return backend.load(source); })) {
  for (const Schedule& problem : problems)
    segments_ = std::max(segments_, Index{std::ssize(problem.segments)});
  std::vector<double> rows;
  std::vector<double> events;
  std::vector<Index> event_ranges{0};
  std::vector<Index> places;
  for (const Schedule& problem : problems) {
    const Index first_row = row_ranges_.back();
    const Index first_event = event_ranges.back();
    // A problem with fewer segments than the others ends with empty ones.
    for (Index k = 0; k < segments_; ++k) {
      const Schedule::Segment& segment =
          problem.segments[std::min<Index>(k, std::ssize(problem.segments) - 1)];
      row_ranges_.push_back(first_row + static_cast<Index>(segment.end_row));
      event_ranges.push_back(first_event + static_cast<Index>(segment.end_event));
      sources_.push_back(&segment);
      for (const Schedule::Slot& slot : segment.slots) places.push_back(static_cast<Index>(slot.place));
    }
    append_records(problem.at_rows(code.columns), rows);
    append_records(problem.at_events(code.event_columns), events);
  }
  data_ = {{keep(backend, row_ranges_), keep(backend, rows)},
           {keep(backend, event_ranges), keep(backend, events)},
           keep(backend, places),
           keep(backend, std::vector<double>(constants_.size() * sources_.size()))};
  centre(std::vector<Centring>(model.parameters.size()));
}

void ModelKernels::centre(const std::vector<Centring>& centrings) {
  const auto of_slot = [&](const Schedule::Segment& segment, int number) {
    const std::size_t at = number / slot_settings;
    const Schedule::Slot slot =
        at < model_.shared_slots ? Schedule::Slot{at} : segment.slots[at - model_.shared_slots];
    const Centring centring = slot.fixed ? Centring{} : centrings[slot.place];
    return std::array{centring.share, centring.per_spread, slot.is_owned ? 1.0 : 0.0, slot.fixed ? 1.0 : 0.0,
                      slot.fixed.value_or(0)}[number % slot_settings];
  };
  std::map<std::pair<graph::Op, int>, std::vector<double>> leaves;
  const auto leaf = [&](graph::Op op, int number) {
    std::vector<double>& values = leaves[{op, number}];
    for (std::size_t k = values.size(); k < sources_.size(); ++k)
      values.push_back(op == graph::Op::setting ? settings_for(*sources_[k], coordinates_)[number]
                                                : of_slot(*sources_[k], number));
    return std::span(values);
  };
  std::vector<double> table;
  append_records(interpret(constants_, sources_.size(), leaf), table);
  backend_.upload<double>(data_.constants, table);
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
  if (implicit_) return;
  implicit_ = std::make_unique<ModelKernels>(make_(Solver::rodas5p));
  if (!centrings_.empty()) implicit_->centre(centrings_);
}

void Program::centre(const std::vector<Centring>& centrings) {
  first_.centre(centrings_ = centrings);
  if (implicit_) implicit_->centre(centrings);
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
