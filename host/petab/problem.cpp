// A PEtab problem as a model file and a table, which then go the way of any other.
#include <fmt/args.h>
#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <regex>

#include "host/petab/plugin.hpp"
#include "host/petab/sbml.hpp"
#include "host/support/text.hpp"

namespace shoal::petab {
namespace {

/// By the names of both formats. A prior on the parameter's scale has that scale after its name.
const std::map<std::string, const char*>& prior_spellings() {
  static const std::map<std::string, const char*> table{
      {"uniform", "uniform({0}, {1})"},
      {"normal", "normal({0}, {1})"},
      {"laplace", "laplace({0}, {1})"},
      {"cauchy", "cauchy({0}, {1})"},
      {"logNormal", "lognormal({0}, {1})"},
      {"log-normal", "lognormal({0}, {1})"},
      {"logLaplace", "loglaplace({0}, {1})"},
      {"log-laplace", "loglaplace({0}, {1})"},
      {"log-uniform", "loguniform({0}, {1})"},
      {"gamma", "gamma({0}, scale = {1})"},
      {"chisquare", "gamma({0} / 2, scale = 2)"},
      {"exponential", "exponential(scale = {0})"},
      {"rayleigh", "weibull(2, sqrt(2) * {0})"},
      {"parameterScaleUniform lin", "uniform({0}, {1})"},
      {"parameterScaleUniform log", "loguniform(exp({0}), exp({1}))"},
      {"parameterScaleUniform log10", "loguniform(10^{0}, 10^{1})"},
      {"parameterScaleNormal lin", "normal({0}, {1})"},
      {"parameterScaleNormal log", "lognormal({0}, {1})"},
      {"parameterScaleNormal log10", "lognormal(log(10) * {0}, log(10) * {1})"},
      {"parameterScaleLaplace lin", "laplace({0}, {1})"},
      {"parameterScaleLaplace log", "loglaplace({0}, {1})"},
      {"parameterScaleLaplace log10", "loglaplace(log(10) * {0}, log(10) * {1})"}};
  return table;
}

void write_parameter(const Row& row, int version, Script& script, Problem& result) {
  const std::string name = backticked(row["parameterId"]);
  const std::string estimate = folded(row.text("estimate"));
  if (estimate == "0" || estimate == "0.0" || estimate == "false")
    return script.add(fmt::format("{} = {}", name, number_text(row.number("nominalValue"))));
  if (estimate != "1" && estimate != "1.0" && estimate != "true")
    row.fail("'estimate' must be 0 or 1, or false or true");
  const std::string bare = name.substr(1, name.size() - 2);
  if (!row["nominalValue"].empty()) result.nominal[bare] = row.number("nominalValue");
  if (!(row.number("lowerBound") < row.number("upperBound")))
    row.fail("'lowerBound' must be under 'upperBound'; to fix the parameter, do not estimate it");

  const std::string bounds =
      fmt::format("({}, {})", number_text(row.number("lowerBound")), number_text(row.number("upperBound")));
  const std::string scale = version == 1 ? row.text("parameterScale") : "lin";
  if (scale != "lin" && scale != "log" && scale != "log10")
    row.fail("'parameterScale' must be lin, log or log10");
  if (scale != "lin" && row.number("lowerBound") < 0)
    row.fail(fmt::format(
        "'lowerBound' is negative, which the {} scale does not allow; bounds are written on the linear scale",
        scale));
  std::string kind = row[version == 1 ? "objectivePriorType" : "priorDistribution"];
  const std::vector<std::string> arguments =
      row.list(version == 1 ? "objectivePriorParameters" : "priorParameters");
  if (arguments.empty() && (kind.empty() || kind == "parameterScaleUniform")) {
    const bool is_bounded = std::isfinite(row.number("upperBound") - row.number("lowerBound"));
    if (scale != "lin" && !(is_bounded && row.number("lowerBound") > 0))
      row.fail(fmt::format("a prior that is uniform on the {} scale needs positive, finite bounds", scale));
    if (scale != "lin") result.log_scaled.push_back(bare);
    return script.add(fmt::format("{} ~ {}{}", name,
                                  !is_bounded      ? "flat() in "
                                  : scale == "lin" ? "uniform"
                                                   : "loguniform",
                                  bounds));
  }
  if (kind.empty()) kind = "parameterScaleUniform";
  if (kind.starts_with("parameterScale") && scale != "lin") result.log_scaled.push_back(bare);
  const auto spelling =
      prior_spellings().find(kind.starts_with("parameterScale") ? fmt::format("{} {}", kind, scale) : kind);
  if (spelling == prior_spellings().end()) {
    std::vector<std::string> known;
    for (const auto& [key, text] : prior_spellings()) known.push_back(key.substr(0, key.find(' ')));
    known.erase(std::unique(known.begin(), known.end()), known.end());
    row.fail(fmt::format("the prior '{}' is not one of {}", kind, fmt::join(known, ", ")));
  }
  const std::size_t count = std::string_view(spelling->second).find("{1}") == std::string_view::npos ? 1 : 2;
  if (arguments.size() != count)
    row.fail(fmt::format("the prior '{}' takes {}, between semicolons", kind, counted(count, "parameter")));
  fmt::dynamic_format_arg_store<fmt::format_context> numbers;
  for (const std::string& argument : arguments)
    numbers.push_back(
        number_text(Row{{{"a prior's parameter", argument}}, row.where}.number("a prior's parameter")));
  // An error in the prior's arguments quotes this line.
  script.add(fmt::format("{} ~ {} in {}  # from {:?}", name, fmt::vformat(spelling->second, numbers), bounds,
                         std::filesystem::path(row.where).filename().string()));
  result.has_priors = result.has_priors || kind != "parameterScaleUniform";
}

std::string observable_id(const Row& row) { return row["observableId"]; }

class ObservableWriter {
 public:
  ObservableWriter(const Row& row, const Tables& tables, SbmlWriter& sbml, Script& script)
      : row_(row), id_(row["observableId"]), tables_(tables), sbml_(sbml), script_(script) {}

  /// `condition` picks its measurements.
  void write(const std::string& condition) {
    const std::string mean = formula("observableFormula");
    const std::string name = backticked("expected " + id_);
    script_.add(fmt::format("{} = {}", name, mean));
    std::string family = row_["noiseDistribution"].empty() ? "normal" : row_["noiseDistribution"];
    std::string transformation =
        row_["observableTransformation"].empty() ? "lin" : row_["observableTransformation"];
    if (family.starts_with("log-")) {
      family.erase(0, 4);
      transformation = "log";
    }
    if ((family != "normal" && family != "laplace") ||
        (transformation != "lin" && transformation != "log" && transformation != "log10"))
      row_.fail(fmt::format(
          "{} noise on the {} scale is unknown; it may be normal or laplace, on the lin, log or log10 scale",
          family, transformation));
    const std::string noise = formula("noiseFormula");
    for (const char* kind : {"observable", "noise"}) count_overrides(kind);
    const std::string law = transformation == "lin"
                                ? fmt::format("{}({}, {})", family, name, noise)
                                : fmt::format("log{}(log({}), {}{})", family, name,
                                              transformation == "log10" ? "log(10) * " : "", noise);
    script_.add(fmt::format("observe {}: `measured value` ~ {} if {}", backticked(id_), law, condition));
  }

 private:
  std::string formula(const std::string& heading) {
    return translate(
        row_.text(heading), sbml_.model(),
        [&](const std::string& name) {
          if (name == id_ && heading == "noiseFormula") return backticked("expected " + id_);
          for (const char* kind : {"observable", "noise"})
            if (const std::optional<std::size_t> number = placeholder_number(kind, name))
              return placeholder(kind, *number);
          return symbol(name, {id_}, row_);
        },
        row_.where);
  }

  /// One of the model's, or another observable that has no placeholders. `users` led to it.
  std::string symbol(const std::string& name, std::set<std::string> users, const Row& from) {
    const auto other = std::ranges::find(tables_.observables, name, observable_id);
    if (other == tables_.observables.end() || sbml_.knows(name)) return sbml_.now(name, from.where);
    if (!users.insert(name).second) from.fail(fmt::format("the observable '{}' depends on itself", name));
    return translate(
        other->text("observableFormula"), sbml_.model(),
        [&](const std::string& inner) { return symbol(inner, users, *other); }, other->where);
  }

  std::optional<std::size_t> placeholder_number(const std::string& kind, const std::string& name) const {
    const std::vector<std::string> declared = row_.list(kind + "Placeholders");
    if (const auto found = std::ranges::find(declared, name); found != declared.end())
      return found - declared.begin();
    static const std::regex pattern(R"((observable|noise)Parameter([1-9]\d{0,5})_(.*))");
    std::smatch parts;
    if (tables_.version == 1 && std::regex_match(name, parts, pattern) && parts[1] == kind && parts[3] == id_)
      return std::stoul(parts[2]) - 1;
    return std::nullopt;
  }

  std::string placeholder(const std::string& kind, std::size_t number) {
    placeholders_[kind] = std::max(placeholders_[kind], number + 1);
    std::vector<std::string> values;
    for (const Measurement& one : tables_.measurements) {
      std::string& value = values.emplace_back();
      if (one.row["observableId"] != id_) continue;
      const std::vector<std::string> given = one.row.list(kind + "Parameters");
      if (number >= given.size()) continue;
      value = translate(
          given[number], sbml_.model(),
          [&](const std::string& name) { return sbml_.now(name, one.row.where); }, one.row.where);
    }
    return script_.by_row(fmt::format("{} parameter {} of {}", kind, number + 1, id_), values);
  }

  /// The format lets a measurement repeat a noise formula that has no placeholder.
  void count_overrides(const std::string& kind) {
    const std::size_t needed = std::max(placeholders_[kind], row_.list(kind + "Placeholders").size());
    if (needed == 0 && kind == "noise") return;
    for (const Measurement& one : tables_.measurements) {
      if (one.row["observableId"] != id_) continue;
      if (const std::size_t given = one.row.list(kind + "Parameters").size(); given != needed)
        one.row.fail(fmt::format("'{}' needs {} in {}Parameters, between semicolons, but has {}", id_,
                                 counted(needed, "value"), kind, given));
    }
  }

  const Row& row_;
  std::string id_;
  const Tables& tables_;
  SbmlWriter& sbml_;
  Script& script_;
  std::map<std::string, std::size_t> placeholders_;  ///< How many there are of each kind.
};

void read(const std::filesystem::path& yaml, const std::string& encoding, Problem& result) {
  const Tables tables = read_tables(yaml, encoding);
  result.has_priors = false;
  Script script(tables);
  script.add("# Translated from a PEtab problem.\nseries `experiment id`\ntime time from 0");
  SbmlWriter sbml(tables, script);
  for (const Row& row : tables.parameters) write_parameter(row, tables.version, script, result);
  sbml.write();
  // Identifiers may differ only in case, which a table's labels may not, so observables go by their numbers.
  std::vector<std::string> numbers;
  std::set<std::size_t> used;
  for (const Measurement& one : tables.measurements) {
    const std::string id = one.row["observableId"];
    const auto found = std::ranges::find(tables.observables, id, observable_id);
    if (found == tables.observables.end()) one.row.fail(fmt::format("there is no observable '{}'", id));
    numbers.push_back(std::to_string(*used.insert(found - tables.observables.begin()).first + 1));
  }
  const std::string measured = script.by_row("observable number", numbers);
  for (const std::size_t k : used)
    ObservableWriter(tables.observables[k], tables, sbml, script)
        .write(fmt::format("{} == {}", measured, k + 1));
  sbml.refuse_unused_parameters();
  result.model = {yaml.string() + ", translated", script.model()};
  result.data = Input{tables.measurement_file, script.table()};
}

}  // namespace
}  // namespace shoal::petab

void shoal_petab_read(const std::filesystem::path& yaml, const std::string& encoding,
                      shoal::Problem& result) {
  static std::mutex reading;  // libSBML's parser serves one thread at a time
  const std::scoped_lock lock(reading);
  shoal::petab::read(yaml, encoding, result);
}
