// An SBML model under a problem's conditions, as states, definitions and events.
#pragma once

#include <memory>
#include <set>

#include "host/petab/formula.hpp"
#include "host/petab/script.hpp"

class SBase;
class SBMLDocument;
class Species;

namespace shoal::petab {

class SbmlWriter {
 public:
  SbmlWriter(const Tables& tables, Script& script);
  SbmlWriter(const SbmlWriter&) = delete;
  SbmlWriter& operator=(const SbmlWriter&) = delete;
  ~SbmlWriter();

  void write();
  /// It comes last, since a parameter is also unused if its use is misspelt.
  void refuse_unused_parameters() const;
  const ::Model& model() const { return *model_; }
  /// Whether a name is the model's or the parameter table's.
  bool knows(const std::string& id) const;
  /// What a name of the model's or of the parameter table's stands for as time goes on.
  std::string now(const std::string& id, const std::string& where);

 private:
  using Values = std::map<std::string, std::string>;

  void find_changes();
  /// Whether a change is one that a definition can hold: of a constant to another, as a steady start ends.
  bool is_switch(const Experiment& experiment, double time, const std::string& id,
                 const Change& change) const;
  /// In format 1, what pre-equilibration alone sets goes back to the model's value, unless it is a state.
  bool reverts(const Experiment& experiment, const std::string& id) const;
  /// What an experiment's k-th change of conditions gives `id`.
  std::string changed(const Experiment& experiment, std::size_t k, const std::string& id,
                      const std::string& kept);
  std::vector<std::string> quantities() const;
  std::string place_of(const SBase* element) const;
  bool has_assignment_rule(const std::string& id) const;
  bool is_state(const std::string& id) const;
  bool is_concentration(const Species* species) const;
  /// In a compartment that follows a rule, the state is a species' amount, and its concentration a
  /// definition.
  bool keeps_amount(const std::string& id) const;
  std::string state_of(const std::string& id) const;

  std::string at_start(const std::string& id, const std::string& where);
  std::string own_start(const std::string& id);
  std::string slope(const std::string& id);
  std::string formula(const ASTNode* math, const std::string& of, bool is_at_start = false);
  std::string assignments(const Values& values, bool keeps_concentrations) const;
  void write_steady(const char* which, const std::string& name, bool Experiment::*holds);
  void write_periods();
  void write_events();

  const Tables& tables_;
  Script& script_;
  std::unique_ptr<SBMLDocument> document_;
  const ::Model* model_ = nullptr;
  std::set<std::string> from_table_;
  std::set<std::string> changing_;   ///< By an event or a later condition.
  std::set<std::string> switching_;  ///< Or else only by `is_switch` changes.
  std::set<std::string> started_;    ///< Whose values at the start have been written.
  bool settles_ = false;
};

}  // namespace shoal::petab
