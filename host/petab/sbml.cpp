#include "host/petab/sbml.hpp"

#include <fmt/format.h>
#include <sbml/SBMLTypes.h>

#include <algorithm>

#include "host/petab/document.hpp"
#include "host/support/text.hpp"
#include "shoal/error.hpp"

namespace shoal::petab {

SbmlWriter::SbmlWriter(const Tables& tables, Script& script)
    : tables_(tables), script_(script), document_(read_document(tables)), model_(document_->getModel()) {
  const std::vector<std::string> known = quantities();
  for (const Row& row : tables.parameters) {
    const std::string id = row["parameterId"];
    if (has_assignment_rule(id))
      row.fail(fmt::format("'{}' follows an assignment rule, and so cannot be listed here", id));
    from_table_.insert(id);
  }
  for (const Experiment& experiment : tables.experiments) {
    settles_ = settles_ || experiment.settles;
    Changes all = experiment.first;
    for (const auto& [time, changes] : experiment.later) all.insert(changes.begin(), changes.end());
    for (const auto& [id, change] : all)
      if (const bool is_known = std::ranges::count(known, id) > 0;
          !is_known || from_table_.contains(id) || has_assignment_rule(id))
        throw InputError(fmt::format("{}: a condition cannot set '{}', which {}", change.where, id,
                                     from_table_.contains(id) ? "is in the parameter table"
                                     : is_known               ? "follows an assignment rule"
                                                : "is not in the model" + suggestion(id, known)));
  }
  find_changes();
}

SbmlWriter::~SbmlWriter() = default;

void SbmlWriter::refuse_unused_parameters() const {
  const std::vector<std::string> known = quantities();
  for (const Row& row : tables_.parameters)
    if (const std::string id = row["parameterId"];
        std::ranges::count(known, id) == 0 && !tables_.words.contains(id))
      row.fail(fmt::format("'{}' is in neither the model nor another table{}", id, suggestion(id, known)));
}

void SbmlWriter::find_changes() {
  for (unsigned k = 0; k < model_->getNumEvents(); ++k)
    for (unsigned i = 0; i < model_->getEvent(k)->getNumEventAssignments(); ++i)
      changing_.insert(model_->getEvent(k)->getEventAssignment(i)->getVariable());
  for (const Experiment& experiment : tables_.experiments) {
    for (const auto& [time, changes] : experiment.later)
      for (const auto& [id, change] : changes)
        (is_switch(experiment, time, id, change) ? switching_ : changing_).insert(id);
    for (const auto& [id, change] : experiment.first)
      if (reverts(experiment, id)) (model_->getParameter(id) != nullptr ? switching_ : changing_).insert(id);
  }
  std::erase_if(switching_, [&](const std::string& id) { return changing_.contains(id); });
}

bool SbmlWriter::is_switch(const Experiment& experiment, double time, const std::string& id,
                           const Change& change) const {
  return experiment.settles && time == experiment.start && model_->getParameter(id) != nullptr &&
         model_->getRule(id) == nullptr && (parse_number(change.value) || from_table_.contains(change.value));
}

bool SbmlWriter::reverts(const Experiment& experiment, const std::string& id) const {
  return tables_.version == 1 && experiment.settles && experiment.first.contains(id) &&
         !experiment.later[0].second.contains(id) && model_->getSpecies(id) == nullptr &&
         model_->getRule(id) == nullptr;
}

std::string SbmlWriter::changed(const Experiment& experiment, std::size_t k, const std::string& id,
                                const std::string& kept) {
  if (k < experiment.later.size() && experiment.later[k].second.contains(id)) {
    const Change& change = experiment.later[k].second.at(id);
    return translate(
        change.value, *model_, [&](const std::string& other) { return now(other, change.where); },
        change.where);
  }
  return k == 0 && reverts(experiment, id) ? own_start(id) : kept;
}

bool SbmlWriter::knows(const std::string& id) const {
  return from_table_.contains(id) || model_->getSpecies(id) != nullptr ||
         model_->getParameter(id) != nullptr || model_->getCompartment(id) != nullptr ||
         model_->getReaction(id) != nullptr;
}

std::vector<std::string> SbmlWriter::quantities() const {
  std::vector<std::string> ids;
  for (const ListOf* list : std::initializer_list<const ListOf*>{
           model_->getListOfCompartments(), model_->getListOfParameters(), model_->getListOfSpecies()})
    for (unsigned k = 0; k < list->size(); ++k) ids.push_back(list->get(k)->getId());
  return ids;
}

std::string SbmlWriter::place_of(const SBase* element) const {
  return tables_.sbml.string() +
         (element != nullptr && element->getLine() > 0 ? fmt::format(":{}", element->getLine()) : "");
}

bool SbmlWriter::has_assignment_rule(const std::string& id) const {
  return model_->getAssignmentRule(id) != nullptr;
}

bool SbmlWriter::is_state(const std::string& id) const {
  if (has_assignment_rule(id)) return false;
  const Species* species = model_->getSpecies(id);
  if (changing_.contains(id) || model_->getRateRule(id) != nullptr || keeps_amount(id)) return true;
  return species != nullptr && (!(species->getConstant() || species->getBoundaryCondition()) ||
                                changing_.contains(species->getCompartment()));
}

bool SbmlWriter::is_concentration(const Species* species) const {
  const Compartment* compartment =
      species != nullptr ? model_->getCompartment(species->getCompartment()) : nullptr;
  return compartment != nullptr && !species->getHasOnlySubstanceUnits() &&
         compartment->getSpatialDimensionsAsDouble() != 0;
}

bool SbmlWriter::keeps_amount(const std::string& id) const {
  const Species* species = model_->getSpecies(id);
  return is_concentration(species) && model_->getRule(id) == nullptr &&
         model_->getRule(species->getCompartment()) != nullptr;
}

std::string SbmlWriter::state_of(const std::string& id) const {
  return backticked(keeps_amount(id) ? "amount of " + id : id);
}

std::string SbmlWriter::now(const std::string& id, const std::string& where) {
  if (id.empty() || (id == "time" && !knows(id))) {
    const std::string start = at_start("", where);
    return start == "0" ? "t" : fmt::format("(t + {})", start);
  }
  if (knows(id)) return backticked(id);
  std::vector<std::string> known = quantities();
  known.insert(known.end(), from_table_.begin(), from_table_.end());
  throw InputError(fmt::format("{}: '{}' is in neither the model nor the parameter table{}", where, id,
                               suggestion(id, known)));
}

/// Of a constant, this is its definition.
std::string SbmlWriter::at_start(const std::string& id, const std::string& where) {
  if (id.empty())
    return script_.by_experiment("start time",
                                 [](const Experiment& experiment) { return number_text(experiment.start); });
  if (now(id, where) != backticked(id)) return at_start("", where);
  if (from_table_.contains(id) && !is_state(id)) return backticked(id);
  const bool varies = is_state(id) || switching_.contains(id) || has_assignment_rule(id) ||
                      model_->getReaction(id) != nullptr;
  std::string name = backticked(varies ? id + " at the start" : id);
  if (!started_.insert(id).second) return name;
  const std::string value = script_.by_experiment(id + " by experiment", [&](const Experiment& experiment) {
    if (!experiment.first.contains(id)) return own_start(id);
    const Change& change = experiment.first.at(id);
    return translate(
        change.value, *model_,
        [&](const std::string& other) { return other == id ? own_start(id) : at_start(other, change.where); },
        change.where);
  });
  script_.add(fmt::format("{} = {}", name, value));
  return name;
}

std::string SbmlWriter::own_start(const std::string& id) {
  if (from_table_.contains(id))
    throw InputError(fmt::format("{}: '{}' changes in the model, and so cannot be in the parameter table",
                                 tables_.sbml.string(), id));
  if (const Reaction* reaction = model_->getReaction(id))
    return formula(reaction->getKineticLaw()->getMath(), id, true);
  if (const Rule* rule = model_->getAssignmentRule(id)) return formula(rule->getMath(), id, true);
  if (const InitialAssignment* assignment = model_->getInitialAssignment(id))
    return formula(assignment->getMath(), id, true);
  if (const Compartment* compartment = model_->getCompartment(id))
    return number_text(compartment->isSetSize() ? compartment->getSize() : 1);
  if (const Parameter* parameter = model_->getParameter(id); parameter != nullptr && parameter->isSetValue())
    return number_text(parameter->getValue());
  const Species* species = model_->getSpecies(id);
  if (species == nullptr || !(species->isSetInitialAmount() || species->isSetInitialConcentration()))
    throw InputError(fmt::format(
        "{}: '{}' has no initial value",
        place_of(species != nullptr ? static_cast<const SBase*>(species) : model_->getParameter(id)), id));
  const bool is_amount = species->isSetInitialAmount();
  std::string value =
      number_text(is_amount ? species->getInitialAmount() : species->getInitialConcentration());
  if (is_amount != is_concentration(species) || value == "0") return value;
  return fmt::format("({} {} {})", value, is_amount ? '/' : '*',
                     at_start(species->getCompartment(), tables_.sbml.string()));
}

std::string SbmlWriter::formula(const ASTNode* math, const std::string& of, bool is_at_start) {
  const std::string where =
      fmt::format("{}, in '{}'", place_of(math != nullptr ? math->getParentSBMLObject() : nullptr), of);
  const std::unique_ptr<ASTNode> expanded(math != nullptr ? math->deepCopy() : nullptr);
  if (expanded) SBMLTransforms::replaceFD(expanded.get(), model_->getListOfFunctionDefinitions());
  return translate(
      expanded.get(),
      [&](const std::string& id) { return is_at_start ? at_start(id, where) : now(id, where); }, where);
}

std::string SbmlWriter::slope(const std::string& id) {
  if (const Rule* rule = model_->getRateRule(id)) return formula(rule->getMath(), id);
  const Species* species = model_->getSpecies(id);
  std::string sum;
  for (unsigned k = 0;
       species != nullptr && !species->getBoundaryCondition() && k < model_->getNumReactions(); ++k) {
    const Reaction* reaction = model_->getReaction(k);
    for (const ListOf* side : {reaction->getListOfReactants(), reaction->getListOfProducts()}) {
      for (unsigned i = 0; i < side->size(); ++i) {
        const auto* part = static_cast<const SpeciesReference*>(side->get(i));
        if (part->getSpecies() != id) continue;
        if (part->isSetStoichiometryMath() || (part->isSetId() && model_->getRule(part->getId()) != nullptr))
          throw InputError(place_of(part) + ": stoichiometries that vary are not supported");
        const InitialAssignment* assignment =
            part->isSetId() ? model_->getInitialAssignment(part->getId()) : nullptr;
        const std::string count =
            assignment != nullptr
                ? formula(assignment->getMath(), part->getId(), true)
                : number_text(std::isnan(part->getStoichiometry()) ? 1 : part->getStoichiometry());
        sum += fmt::format(" {} {}{}", side == reaction->getListOfProducts() ? '+' : '-',
                           count == "1" ? "" : count + " * ", backticked(reaction->getId()));
      }
    }
  }
  if (sum.empty()) return "0";
  sum = fmt::format("({})", sum.substr(1));
  if (const std::string& factor =
          species->isSetConversionFactor() ? species->getConversionFactor() : model_->getConversionFactor();
      !factor.empty())
    sum += " * " + now(factor, tables_.sbml.string());
  return is_concentration(species) && !keeps_amount(id) ? sum + " / " + backticked(species->getCompartment())
                                                        : sum;
}

/// When a compartment's size jumps, a condition keeps the concentrations in it, and an event the amounts.
std::string SbmlWriter::assignments(const Values& values, bool keeps_concentrations) const {
  std::vector<std::string> list;
  for (const std::string& id : quantities()) {
    const Species* species = model_->getSpecies(id);
    const std::string compartment = is_concentration(species) ? species->getCompartment() : "";
    const bool is_resized =
        values.contains(compartment) && !has_assignment_rule(id) && keeps_concentrations == keeps_amount(id);
    if (!values.contains(id) && !is_resized) continue;
    const std::string size = values.contains(compartment) ? values.at(compartment) : backticked(compartment);
    const std::string value =
        values.contains(id)    ? values.at(id)
        : keeps_concentrations ? backticked(id)
                               : fmt::format("{} * {} / {}", backticked(id), backticked(compartment), size);
    list.push_back(fmt::format("{} = {}{}", state_of(id), value, keeps_amount(id) ? " * " + size : ""));
  }
  return fmt::to_string(fmt::join(list, ", "));
}

/// One event serves every experiment's k-th change of conditions.
void SbmlWriter::write_periods() {
  for (std::size_t k = 0;; ++k) {
    if (std::ranges::none_of(tables_.experiments,
                             [&](const Experiment& experiment) { return k < experiment.later.size(); }))
      return;
    Values values;
    for (const std::string& id : changing_) {
      const std::string value = script_.by_experiment(
          fmt::format("{} from change {}", id, k + 1), [&](const Experiment& experiment) {
            return k < experiment.later.size() ? changed(experiment, k, id, backticked(id)) : "";
          });
      if (value != backticked(id)) values[id] = value;
    }
    if (values.empty()) continue;
    const std::string time =
        script_.by_experiment(fmt::format("time of change {}", k + 1), [&](const Experiment& experiment) {
          return number_text(k < experiment.later.size() ? experiment.later[k].first - experiment.start
                                                         : 1e300);
        });
    script_.add(fmt::format("when t >= {}{}: {}", time, settles_ ? " and not settling()" : "",
                            assignments(values, true)));
  }
}

void SbmlWriter::write_events() {
  for (unsigned k = 0; k < model_->getNumEvents(); ++k) {
    const Event* event = model_->getEvent(k);
    Values values;
    for (unsigned i = 0; i < event->getNumEventAssignments(); ++i) {
      const EventAssignment* assignment = event->getEventAssignment(i);
      values[assignment->getVariable()] = formula(assignment->getMath(), assignment->getVariable());
    }
    if (values.empty() || !event->isSetTrigger()) continue;
    // Such a trigger counts as false before the start, and so may fire there.
    const bool begins_false = model_->getLevel() > 2 && !event->getTrigger()->getInitialValue();
    const char* has_begun = !begins_false ? "1" : settles_ ? "(t > 0 or `is settled first`)" : "t > 0";
    script_.add(fmt::format("when {} and {}: {}", formula(event->getTrigger()->getMath(), event->getId()),
                            has_begun, assignments(values, false)));
  }
}

void SbmlWriter::write_steady(const char* which, const std::string& name, bool Experiment::*holds) {
  if (std::ranges::none_of(tables_.experiments, holds)) return;
  const std::string value = script_.by_experiment(
      name + " by experiment", [&](const Experiment& experiment) { return experiment.*holds ? "1" : "0"; });
  script_.add(fmt::format("`{0}` = {1}\n{2} steady if `{0}`", name, value, which));
}

void SbmlWriter::write() {
  const std::string file = tables_.sbml.string();
  write_steady("start", "is settled first", &Experiment::settles);
  write_steady("end", "is measured at rest", &Experiment::ends_steady);
  for (unsigned k = 0; k < model_->getNumReactions(); ++k) {
    const Reaction* reaction = model_->getReaction(k);
    script_.add(
        fmt::format("{} = {}", backticked(reaction->getId()),
                    formula(reaction->isSetKineticLaw() ? reaction->getKineticLaw()->getMath() : nullptr,
                            reaction->getId())));
  }
  for (const std::string& id : quantities()) {
    if (const Rule* rule = model_->getAssignmentRule(id)) {
      script_.add(fmt::format("{} = {}", backticked(id), formula(rule->getMath(), id)));
      continue;
    }
    std::string start = at_start(id, file);
    if (switching_.contains(id))
      script_.add(fmt::format("{} = if(settling(), {}, {})", backticked(id), start,
                              script_.by_experiment(id + " once settled", [&](const Experiment& experiment) {
                                return changed(experiment, 0, id, start);
                              })));
    if (!is_state(id)) continue;
    if (keeps_amount(id)) {
      const std::string& compartment = model_->getSpecies(id)->getCompartment();
      script_.add(fmt::format("report {} = {} / {}", backticked(id), state_of(id), backticked(compartment)));
      start += " * " + at_start(compartment, file);
    }
    script_.add(fmt::format("{0}(0) = {1}\n{0}' = {2}", state_of(id), start, slope(id)));
  }
  write_periods();
  write_events();
}

}  // namespace shoal::petab
