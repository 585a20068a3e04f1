#include "host/petab/tables.hpp"

#include <boost/algorithm/string.hpp>
#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include "host/petab/headings.hpp"
#include "host/support/files.hpp"
#include "host/support/text.hpp"
#include "shoal/error.hpp"

namespace shoal::petab {
namespace {

namespace fs = std::filesystem;

void refuse_repeats(const std::vector<Row>& rows, const std::string& key) {
  std::map<std::string, std::string> places;
  for (const Row& row : rows)
    if (const auto [first, is_new] = places.try_emplace(row[key], row.where); !is_new)
      row.fail(fmt::format("'{}' is already defined at {}", row[key], first->second));
}

class Reader {
 public:
  Reader(const fs::path& yaml, const std::string& encoding)
      : yaml_(yaml), encoding_(encoding), root_(YAML::Load(read_file(yaml, 4'000'000))) {}

  Tables run() && {
    const auto version = root_["format_version"].as<std::string>("");
    if (!version.starts_with('1') && !version.starts_with('2')) fail("its format_version must be 1 or 2");
    tables_.version = version[0] - '0';
    if (tables_.version == 1 && root_["problems"].size() != 1)
      fail("only a file of one problem is supported");
    const YAML::Node files = tables_.version == 1 ? root_["problems"][0] : root_;
    refuse_misspelt_keys(files);
    const char* model_key = tables_.version == 1 ? "sbml_files" : "model_files";
    const YAML::Node models = files[model_key];
    if (!models) fail(fmt::format("there is no '{}', which format {} needs", model_key, tables_.version));
    if (models.size() != 1) fail("only a problem of one model is supported");
    if (root_["extensions"] && root_["extensions"].size() > 0) fail("extensions are not supported");
    const YAML::Node model = tables_.version == 1 ? models[0] : models.begin()->second;
    if (tables_.version == 2 && model["language"].as<std::string>("") != "sbml")
      fail("only SBML models are supported");
    tables_.sbml = yaml_.parent_path() / (tables_.version == 1 ? model : model["location"]).as<std::string>();

    for (const Row& row : rows(files, "mapping_files"))
      if (!row["modelEntityId"].empty() && row["modelEntityId"] != row["petabEntityId"])
        tables_.aliases.push_back(row);
    tables_.parameters = rows(root_, tables_.version == 1 ? "parameter_file" : "parameter_files");
    tables_.observables = rows(files, "observable_files");
    refuse_repeats(tables_.parameters, "parameterId");
    refuse_repeats(tables_.observables, "observableId");
    read_conditions(rows(files, "condition_files"));
    periods_ = rows(files, "experiment_files");
    for (const Row& row : rows(files, "measurement_files")) add_measurement(row);
    if (tables_.measurements.empty()) fail("there are no measurements");
    const YAML::Node measured = files["measurement_files"];
    tables_.measurement_file = measured.size() == 1
                                   ? (yaml_.parent_path() / measured[0].as<std::string>()).string()
                                   : "the measurements of " + yaml_.string();
    return std::move(tables_);
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    throw InputError(fmt::format("{}: {}", yaml_.string(), cause));
  }

  void refuse_misspelt_keys(const YAML::Node& files) const {
    const std::vector<std::string> known{"condition_files", "experiment_files", "mapping_files",
                                         "measurement_files", "observable_files"};
    for (const auto& entry : files) {
      const auto key = entry.first.as<std::string>();
      if (const std::string advice = suggestion(key, known);
          !advice.empty() && std::ranges::count(known, key) == 0)
        throw InputError(fmt::format("{}:{}: '{}' is unknown{}", yaml_.string(), entry.first.Mark().line + 1,
                                     key, advice));
    }
  }

  /// Of one file or of a list of them.
  std::vector<Row> rows(const YAML::Node& listing, const std::string& key) {
    const YAML::Node files = listing[key];
    const Headings headings = headings_of(key, tables_.version);
    const std::vector<std::string>& keys = headings.required;
    std::vector<Row> all;
    if (!files || files.IsNull()) return all;
    for (const std::string& name :
         files.IsScalar() ? std::vector{files.as<std::string>()} : files.as<std::vector<std::string>>()) {
      const fs::path path = yaml_.parent_path() / name;
      const Table table(
          path.string(),
          encoding_.empty() ? read_file(path) : decoded(read_file(path), encoding_, path.string()), keys);
      const std::vector<std::string> header = spelled_header(table, headings);
      for (std::size_t k = 0; k < table.rows(); ++k) {
        Row& row = all.emplace_back(Row{{}, fmt::format("{}:{}", table.name(), table.lines()[k])});
        for (std::size_t column = 0; column < table.header().size(); ++column)
          if (!Table::is_missing(table.cell(k, column))) row.cells[header[column]] = table.cell(k, column);
        row.text(keys[0]);
        if (keys[0] != "parameterId") note_words(row);
      }
    }
    return all;
  }

  void note_words(const Row& row) {
    for (const auto& [heading, cell] : row.cells) {
      std::vector<std::string> words;
      boost::split(words, cell, boost::is_any_of(" ;,+-*/^()<>=!&|"));
      tables_.words.insert(words.begin(), words.end());
    }
  }

  void read_conditions(const std::vector<Row>& all) {
    if (tables_.version == 1) refuse_repeats(all, "conditionId");
    for (const Row& row : all) {
      Changes& changes = conditions_[row["conditionId"]];
      if (tables_.version == 2 &&
          !changes.try_emplace(row.text("targetId"), Change{row.text("targetValue"), row.where}).second)
        row.fail(fmt::format("this condition has already set '{}'", row["targetId"]));
      for (const auto& [heading, cell] : row.cells)
        if (tables_.version == 1 && heading != "conditionId" && !boost::iequals(heading, "conditionName"))
          changes[heading] = {cell, row.where};
    }
  }

  const Changes& condition(const Row& row, const std::string& heading) const {
    static const Changes none;
    if (row[heading].empty()) return none;
    if (!conditions_.contains(row[heading]))
      row.fail(fmt::format("there is no condition '{}'", row[heading]));
    return conditions_.at(row[heading]);
  }

  /// A measurement's experiment, as the changes at each time.
  std::map<double, Changes> periods_of(const Row& row) const {
    std::map<double, Changes> periods;
    if (tables_.version == 1) {
      if (!row["preequilibrationConditionId"].empty())
        periods[-HUGE_VAL] = condition(row, "preequilibrationConditionId");
      periods[0] = condition(row, "simulationConditionId");
      return periods;
    }
    for (const Row& period : periods_) {
      if (period["experimentId"] != row["experimentId"]) continue;
      if (period.number("time") == HUGE_VAL)
        period.fail("a condition cannot begin at time inf; pre-equilibration begins at -inf");
      Changes& changes = periods[period.number("time")];
      for (const auto& change : condition(period, "conditionId"))
        if (!changes.insert(change).second)
          period.fail(fmt::format("two conditions set '{}' at this time", change.first));
    }
    if (periods.empty() && !row["experimentId"].empty())
      row.fail(fmt::format("there is no experiment '{}'", row["experimentId"]));
    if (periods.empty()) periods[0];
    return periods;
  }

  void add_measurement(const Row& row) {
    const bool is_steady = row.number("time") == HUGE_VAL;
    std::string name = tables_.version == 1          ? row.text("simulationConditionId")
                       : row["experimentId"].empty() ? "the model"
                                                     : row["experimentId"];
    if (!row["preequilibrationConditionId"].empty()) name += " after " + row["preequilibrationConditionId"];
    if (is_steady) name += " at steady state";
    const auto [entry, is_new] = numbers_.try_emplace(name, numbers_.size());
    if (is_new) {
      const std::map<double, Changes> periods = periods_of(row);
      const bool is_equilibrated = std::isinf(periods.begin()->first);
      if (std::ranges::count(tables_.experiments, folded(name),
                             [](const Experiment& other) { return folded(other.name); }) > 0)
        name += fmt::format(" ({})", numbers_.size());
      const auto timed = periods.upper_bound(-HUGE_VAL);
      tables_.experiments.push_back({name,
                                     is_equilibrated,
                                     is_steady && timed != periods.end(),
                                     timed == periods.end() ? 0 : timed->first,
                                     periods.begin()->second,
                                     {std::next(periods.begin()), periods.end()}});
    }
    const double time = is_steady ? 0 : row.number("time") - tables_.experiments[entry->second].start;
    if (time < 0) row.fail("the measurement is before its experiment's start");
    tables_.measurements.push_back({row, entry->second, time});
  }

  fs::path yaml_;
  const std::string& encoding_;
  const YAML::Node root_;
  Tables tables_;
  std::map<std::string, Changes> conditions_;
  std::vector<Row> periods_;
  std::map<std::string, std::size_t> numbers_;
};

}  // namespace

const std::string& Row::text(const std::string& heading) const {
  if (!cells.contains(heading)) fail(fmt::format("'{}' is missing", heading));
  return cells.at(heading);
}

double Row::number(const std::string& heading) const {
  const std::string cell = folded(text(heading));
  const std::optional<double> value = cell == "inf"    ? HUGE_VAL
                                      : cell == "-inf" ? -HUGE_VAL
                                                       : parse_number(cell);
  if (!value) fail(fmt::format("'{}' is '{}', which is not a number", heading, text(heading)));
  return *value;
}

std::vector<std::string> Row::list(const std::string& heading) const {
  std::vector<std::string> parts;
  if (cells.contains(heading)) boost::split(parts, cells.at(heading), boost::is_any_of(";"));
  for (std::string& part : parts) boost::trim(part);
  return parts;
}

void Row::fail(const std::string& cause) const { throw InputError(fmt::format("{}: {}", where, cause)); }

Tables read_tables(const fs::path& yaml, const std::string& encoding) try {
  return Reader(yaml, encoding).run();
} catch (const YAML::Exception& error) {
  throw InputError(fmt::format("{}: this is not a PEtab problem: {}", yaml.string(), error.what()));
}

}  // namespace shoal::petab
