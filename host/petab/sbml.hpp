// An SBML model under a problem's conditions, as states, definitions and events.
#pragma once

#include <memory>
#include <set>

#include "host/petab/formula.hpp"
#include "host/petab/script.hpp"

class SBMLDocument;
class Species;

namespace shoal::petab {

class SbmlWriter {
 public:
  /// Throws InputError if the file is not valid, or uses what is not supported.
  SbmlWriter(const Tables& tables, Script& script);
  SbmlWriter(const SbmlWriter&) = delete;
  SbmlWriter& operator=(const SbmlWriter&) = delete;
  ~SbmlWriter();

  void write();
  const ::Model& model() const { return *model_; }
  /// What a name of the model's or of the parameter table's stands for as time goes on.
  std::string now(const std::string& id, const std::string& where);

 private:
  using Values = std::map<std::string, std::string>;

  void refuse_unsupported() const;
  std::vector<std::string> quantities() const;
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
  std::string cell(const Change& change, bool is_at_start);
  std::string assignments(const Values& values, bool keeps_concentrations) const;
  void write_periods();
  void write_events();

  const Tables& tables_;
  Script& script_;
  std::unique_ptr<SBMLDocument> document_;
  const ::Model* model_ = nullptr;
  std::set<std::string> from_table_;
  std::set<std::string> changing_;  ///< By an event or a later condition.
  std::set<std::string> started_;   ///< Whose values at the start have been written.
  bool settles_ = false;
};

}  // namespace shoal::petab
