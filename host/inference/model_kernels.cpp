#include "host/inference/model_kernels.hpp"

#include <algorithm>

namespace shoal {
namespace {

std::vector<double> as_records(const std::vector<std::vector<double>>& columns) {
  std::vector<double> records;
  for (std::size_t row = 0; !columns.empty() && row < columns[0].size(); ++row)
    for (const std::vector<double>& column : columns) records.push_back(column[row]);
  return records;
}

}  // namespace

template <class T>
kernel::Span<T> ModelKernels::keep(Backend& backend, const std::vector<T>& values) {
  const Buffer<T> buffer = backend.copy_of(values);
  memory_.push_back(buffer.owner);
  return buffer.span;
}

ModelKernels::ModelKernels(Backend& backend, const Model& model, const ModelCode& code,
                           const Schedule& schedule, Coordinates coordinates)
    : backend_(backend),
      model_(model),
      coordinates_(coordinates),
      constants_(code.constants),
      segments_(schedule.segments),
      module_(std::async(std::launch::async, &Backend::load, &backend, code.source)),
      without_gradient_(std::async(std::launch::deferred, &Backend::load, &backend,
                                   "#define SHOAL_WITHOUT_GRADIENT\n" + code.source)) {
  std::vector<Index> event_ranges{0};
  std::vector<Index> places;
  for (const Schedule::Segment& segment : schedule.segments) {
    row_ranges_.push_back(static_cast<Index>(segment.end_row));
    event_ranges.push_back(static_cast<Index>(segment.end_event));
    for (const Schedule::Slot& slot : segment.slots) places.push_back(static_cast<Index>(slot.place));
  }
  data_ = {{keep(backend, row_ranges_), keep(backend, as_records(schedule.at_rows(code.columns)))},
           {keep(backend, event_ranges), keep(backend, as_records(schedule.at_events(code.event_columns)))},
           keep(backend, places),
           keep(backend, std::vector<double>(constants_.size() * segments_.size()))};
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
    for (std::size_t k = values.size(); k < segments_.size(); ++k)
      values.push_back(op == graph::Op::setting ? settings_for(segments_[k], coordinates_)[number]
                                                : of_slot(segments_[k], number));
    return std::span(values);
  };
  backend_.upload<double>(data_.constants, as_records(interpret(constants_, segments_.size(), leaf)));
}

Program::Program(Backend& backend, const Model& model, Task task, Solver method, const Schedule& schedule,
                 Coordinates coordinates)
    : make_([&backend, &model, task, &schedule, coordinates](Solver solver) {
        return ModelKernels(
            backend, model,
            generate_code(model, {task, solver, schedule.has_given_rates, backend.width() > 1}), schedule,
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
  if (handle == nullptr)
    handle = (name == "shoal_value" ? without_gradient_ : module_).get()->kernel(name.c_str());
  return handle;
}

}  // namespace shoal
