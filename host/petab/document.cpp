#include "host/petab/document.hpp"

#include <fmt/format.h>
#include <sbml/SBMLTypes.h>
#include <sbml/conversion/ConversionProperties.h>

#include "host/support/files.hpp"
#include "shoal/error.hpp"

namespace shoal::petab {
namespace {

void refuse_unsupported(SBMLDocument& document, const std::string& file) {
  const ::Model* model = document.getModel();
  const auto refuse = [&](bool applies, const SBase* element, const char* what) {
    if (applies) throw InputError(fmt::format("{}:{}: {} are not supported", file, element->getLine(), what));
  };
  for (const char* package : {"comp", "fbc", "qual", "multi", "spatial", "arrays", "distrib"})
    refuse(document.getPackageRequired(package), model, "required SBML packages");
  for (unsigned k = 0; k < model->getNumRules(); ++k)
    refuse(model->getRule(k)->isAlgebraic(), model->getRule(k), "algebraic rules");
  for (unsigned k = 0; k < model->getNumReactions(); ++k)
    refuse(model->getReaction(k)->getFast(), model->getReaction(k), "fast reactions");
  for (unsigned k = 0; k < model->getNumEvents(); ++k) {
    const Event* event = model->getEvent(k);
    const ASTNode* delay = event->isSetDelay() ? event->getDelay()->getMath() : nullptr;
    refuse(delay != nullptr && !(delay->isNumber() && delay->getValue() == 0), event, "delays");
    refuse(event->isSetPriority(), event, "events' priorities");
  }
}

void refuse_dangling_names(const ::Model& model, const std::string& file) {
  const auto need = [&](const SBase* found, const SBase* user, const char* kind, const std::string& id) {
    if (found == nullptr)
      throw InputError(fmt::format("{}:{}: the model has no {} '{}'", file, user->getLine(), kind, id));
  };
  const auto need_variable = [&](const SBase* user, const std::string& id) {
    if (model.getSpecies(id) == nullptr && model.getCompartment(id) == nullptr &&
        model.getSpeciesReference(id) == nullptr)
      need(model.getParameter(id), user, "species, compartment or parameter", id);
  };
  for (unsigned k = 0; k < model.getNumSpecies(); ++k) {
    const Species* species = model.getSpecies(k);
    need(model.getCompartment(species->getCompartment()), species, "compartment", species->getCompartment());
  }
  for (unsigned k = 0; k < model.getNumReactions(); ++k)
    for (const auto* side :
         {model.getReaction(k)->getListOfReactants(), model.getReaction(k)->getListOfProducts()})
      for (unsigned i = 0; i < side->size(); ++i)
        need(model.getSpecies(side->get(i)->getSpecies()), side->get(i), "species",
             side->get(i)->getSpecies());
  for (unsigned k = 0; k < model.getNumRules(); ++k)
    need_variable(model.getRule(k), model.getRule(k)->getVariable());
  for (unsigned k = 0; k < model.getNumInitialAssignments(); ++k)
    need_variable(model.getInitialAssignment(k), model.getInitialAssignment(k)->getSymbol());
  for (unsigned k = 0; k < model.getNumEvents(); ++k)
    for (unsigned i = 0; i < model.getEvent(k)->getNumEventAssignments(); ++i) {
      const EventAssignment* assignment = model.getEvent(k)->getEventAssignment(i);
      need_variable(assignment, assignment->getVariable());
    }
}

/// A reaction's own parameter is written `reaction.parameter`.
void rename(::Model& model, const Row& alias) {
  const std::string old = alias["modelEntityId"];
  const std::string name = alias["petabEntityId"];
  if (model.getElementBySId(name) != nullptr &&
      model.getElementBySId(name)->getTypeCode() != SBML_LOCAL_PARAMETER)
    alias.fail(fmt::format("the model already has a '{}'", name));
  const std::size_t dot = old.find('.');
  SBase* entity = model.getElementBySId(old.substr(0, dot));
  KineticLaw* law = entity != nullptr && entity->getTypeCode() == SBML_REACTION
                        ? static_cast<Reaction*>(entity)->getKineticLaw()
                        : nullptr;
  if (dot != std::string::npos && law != nullptr) {
    const std::string own = old.substr(dot + 1);
    const std::unique_ptr<Parameter> local(model.getLevel() > 2 ? law->removeLocalParameter(own)
                                                                : law->removeParameter(own));
    if (!local) alias.fail(fmt::format("the model has no '{}'", old));
    Parameter* global = model.createParameter();
    global->setId(name);
    if (local->isSetValue()) global->setValue(local->getValue());
    law->renameSIdRefs(own, name);
    return;
  }
  if (dot != std::string::npos || entity == nullptr) alias.fail(fmt::format("the model has no '{}'", old));
  alias.fail(fmt::format("'{}' is a valid identifier, which a mapping table may not rename", old));
}

}  // namespace

std::unique_ptr<SBMLDocument> read_document(const Tables& tables) {
  const std::string file = tables.sbml.string();
  std::string text = read_file(tables.sbml);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  std::unique_ptr<SBMLDocument> document(readSBMLFromString(text.c_str()));
  for (unsigned k = 0; k < document->getNumErrors(); ++k)
    if (const SBMLError* error = document->getError(k);
        error->isFatal() || (error->isError() && (error->isXML() || document->getModel() == nullptr)))
      throw InputError(fmt::format("{}:{}: {}", file, error->getLine(), error->getShortMessage()));
  if (document->getModel() == nullptr) throw InputError(fmt::format("{}: there is no SBML model", file));
  refuse_unsupported(*document, file);
  refuse_dangling_names(*document->getModel(), file);
  for (const Row& alias : tables.aliases) rename(*document->getModel(), alias);
  ConversionProperties properties;
  properties.addOption("promoteLocalParameters", true);
  document->convert(properties);
  return document;
}

}  // namespace shoal::petab
