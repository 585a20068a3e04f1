#include "host/petab/script.hpp"

#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>

#include <algorithm>

#include "host/petab/formula.hpp"
#include "host/support/text.hpp"

namespace shoal::petab {

std::string Script::by_row(const std::string& column, const std::vector<std::string>& values) {
  std::vector<std::string> distinct;
  for (const std::string& value : values)
    if (!value.empty() && std::ranges::count(distinct, value) == 0) distinct.push_back(value);
  if (distinct.size() <= 1) return distinct.empty() ? "0" : distinct[0];

  const auto bare = [](const std::string& value) {
    return boost::trim_copy_if(value, [](char c) { return c == '(' || c == ')'; });
  };
  const bool are_numbers = std::ranges::all_of(
      distinct, [&](const std::string& value) { return parse_number(bare(value)).has_value(); });
  const auto [entry, is_new] = columns_.try_emplace(column);
  for (std::size_t k = 0; k < values.size() && is_new; ++k) {
    const std::string& value = values[k].empty() ? distinct[0] : values[k];
    entry->second.push_back(are_numbers
                                ? bare(value)
                                : std::to_string(std::ranges::find(distinct, value) - distinct.begin() + 1));
  }
  if (is_new) add("data " + backticked(column));
  if (are_numbers) return backticked(column);
  std::vector<std::string> terms;
  terms.reserve(distinct.size());
  for (const std::string& value : distinct)
    terms.push_back(fmt::format("if({} == {}, {}, 0)", backticked(column), terms.size() + 1, value));
  return fmt::format("({})", fmt::join(terms, " + "));
}

std::string Script::by_experiment(const std::string& column,
                                  const std::function<std::string(const Experiment&)>& value) {
  std::vector<std::string> own(tables_.experiments.size());
  std::ranges::transform(tables_.experiments, own.begin(), value);
  std::vector<std::string> values(tables_.measurements.size());
  std::ranges::transform(tables_.measurements, values.begin(),
                         [&](const Measurement& one) { return own[one.experiment]; });
  return by_row(column, values);
}

/// Its lines are those of the measurements' own file. The headings have spaces, which no identifier has.
std::string Script::table() const {
  std::string text = "experiment id,observable id,time,measured value";
  for (const auto& [heading, cells] : columns_) text += fmt::format(",{}", heading);
  for (std::size_t k = 0; k < tables_.measurements.size(); ++k) {
    const Measurement& one = tables_.measurements[k];
    text += fmt::format("\n\"{}\",\"{}\",{},\"{}\"", tables_.experiments[one.experiment].name,
                        one.row["observableId"], one.time, one.row["measurement"]);
    for (const auto& [heading, cells] : columns_) text += fmt::format(",{}", cells[k]);
  }
  return text + "\n";
}

}  // namespace shoal::petab
