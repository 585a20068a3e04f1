#include "host/petab/headings.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "host/support/text.hpp"
#include "shoal/error.hpp"

namespace shoal::petab {
namespace {

using Names = std::vector<std::string>;

/// A heading of another format, and one that does its job.
const std::multimap<std::string, std::string> counterparts{{"objectivePriorParameters", "priorParameters"},
                                                           {"objectivePriorType", "priorDistribution"},
                                                           {"preequilibrationConditionId", "experimentId"},
                                                           {"priorDistribution", "objectivePriorType"},
                                                           {"priorParameters", "objectivePriorParameters"},
                                                           {"priorType", "objectivePriorType"},
                                                           {"priorType", "priorDistribution"},
                                                           {"simulationConditionId", "experimentId"}};

bool abbreviates(const std::string& heading, const std::string& name) {
  std::size_t matched = 0;
  for (const char letter : name) matched += heading[matched] == letter ? 1 : 0;
  return matched == heading.size() && 2 * matched > name.size();
}

std::string meant_for(const std::string& heading, const Names& absent) {
  for (const auto& [foreign, own] : counterparts)
    if (foreign == heading && std::ranges::count(absent, own) > 0)
      return fmt::format("; in this format, use '{}'", own);
  for (const std::string& name : absent)
    if (abbreviates(heading, name)) return fmt::format("; did you mean '{}'?", name);
  return heading.starts_with("initialization") ? "" : suggestion(heading, absent);
}

}  // namespace

Headings headings_of(const std::string& key, int version) {
  const bool is_first = version == 1;
  if (key == "mapping_files") return {{"petabEntityId", "modelEntityId"}, {}};
  if (key == "experiment_files") return {{"experimentId", "time"}, {"conditionId"}};
  if (key == "condition_files")
    return {{"conditionId"}, is_first ? Names{} : Names{"targetId", "targetValue"}};
  if (key == "observable_files")
    return {{"observableId", "observableFormula"},
            {"noiseFormula", "noiseDistribution", "observableTransformation", "observablePlaceholders",
             "noisePlaceholders"}};
  if (key == "measurement_files")
    return is_first ? Headings{{"observableId", "measurement", "time", "simulationConditionId"},
                               {"observableParameters", "noiseParameters", "preequilibrationConditionId"}}
                    : Headings{{"observableId", "measurement", "time"},
                               {"observableParameters", "noiseParameters", "experimentId"}};
  return {{"parameterId", "estimate"},
          {"lowerBound", "upperBound", "nominalValue", "parameterScale",
           is_first ? "objectivePriorType" : "priorDistribution",
           is_first ? "objectivePriorParameters" : "priorParameters"}};
}

Names spelled_header(const Table& table, const Headings& headings) {
  Names header = table.header();
  Names absent;
  Names known = headings.required;
  known.insert(known.end(), headings.optional.begin(), headings.optional.end());
  for (const std::string& name : known) {
    const auto is_name = [&](const std::string& heading) { return boost::iequals(heading, name); };
    std::ranges::replace_if(header, is_name, name);
    if (std::ranges::any_of(header, is_name)) continue;
    if (std::ranges::count(headings.required, name) > 0)
      throw InputError(
          fmt::format("{}: there is no column '{}'{}", table.name(), name, suggestion(name, header)));
    absent.push_back(name);
  }
  for (std::size_t column = 0; column < header.size(); ++column) {
    if (std::ranges::count(known, header[column]) > 0 || header[column].ends_with("Name")) continue;
    const std::string advice = meant_for(header[column], absent);
    for (std::size_t k = 0; k < table.rows() && !advice.empty(); ++k)
      if (!Table::is_missing(table.cell(k, column)))
        throw InputError(fmt::format("{}:{}: the column '{}' would be ignored{}", table.name(),
                                     table.lines()[k], header[column], advice));
  }
  return header;
}

}  // namespace shoal::petab
