#include "host/data/dose_records.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "host/model/dynamics.hpp"
#include "host/support/text.hpp"
#include "shoal/error.hpp"

namespace shoal {
namespace {

constexpr double most_additional_doses = 1e6;

class RecordReader {
 public:
  RecordReader(const Model& model, const Table& table, const Schedule& rows, Dosing& dosing)
      : model_(model),
        table_(table),
        rows_(rows),
        dosing_(dosing),
        amounts_(column("amt")),
        evids_(column("evid")),
        mdvs_(column("mdv")),
        rates_(column("rate")),
        intervals_(column("ii")),
        additionals_(column("addl")),
        steadies_(column("ss")),
        compartments_(table.find("cmt")) {}

  void read() {
    if (!table_.find("amt"))
      model_.source.fail(
          model_.doses[0].place,
          fmt::format("{} has no column 'amt', which gives each dose's amount", table_.name()));
    refuse_duration_columns();
    std::vector<bool> is_dosed(dosing_.occasions.size());
    for (std::size_t row = 0; row < table_.rows(); ++row) {
      evids_[row] = event_of(row);
      dosing_.is_observable[row] = evids_[row] == 0 && mdvs_[row] == 0;
      if (evids_[row] != 0 && evids_[row] != 2) is_dosed[rows_.series[row]] = true;
    }
    std::vector<std::size_t> current = all_rows(dosing_.occasions.size());
    std::vector<double> latest(current.size(), -HUGE_VAL);
    for (std::size_t row = 0; row < table_.rows(); ++row) {
      const std::size_t series = rows_.series[row];
      if (is_dosed[series]) take(row, current[series], latest[series]);
      dosing_.occasion_of_row[row] = current[series];
    }
    refuse_unused_clauses();
  }

 private:
  /// As in NONMEM, an empty cell or a point is 0.
  std::vector<double> column(std::string_view name) const {
    const std::optional<std::size_t> found = table_.find(name);
    std::vector<double> values = found ? table_.numbers(*found) : std::vector<double>(table_.rows());
    std::ranges::replace_if(
        values, [](double x) { return std::isnan(x); }, 0);
    return values;
  }

  void require(bool holds, std::size_t row, std::string_view name, double value,
               std::string_view rule) const {
    if (!holds) table_.fail(row, fmt::format("column '{}' is {}, {}", name, value, rule));
  }

  /// Other programs give an infusion's length in these, and ignoring one would turn it into a bolus.
  void refuse_duration_columns() const {
    for (const char* name : {"dur", "tinf"}) {
      if (std::ranges::count(wanted_columns(model_), name, folded) > 0) continue;
      const std::vector<double> values = column(name);
      for (std::size_t row = 0; row < values.size(); ++row)
        require(values[row] == 0 || rates_[row] > 0, row, name, values[row],
                fmt::format(
                    "but the model does not use it; add 'data {0}', and 'duration {0}' to the dose statement",
                    name));
    }
  }

  /// The row's EVID, with 101 as 1.
  double event_of(std::size_t row) const {
    const double evid = table_.find("evid")                                              ? evids_[row]
                        : amounts_[row] > 0 || (steadies_[row] != 0 && rates_[row] != 0) ? 1
                                                                                         : 0;
    require(evid == 0 || evid == 1 || evid == 2 || evid == 3 || evid == 4 || evid == 101, row, "evid", evid,
            "which is not supported; use 0, 1, 2, 3, 4 or 101");
    require(mdvs_[row] == 0 || mdvs_[row] == 1, row, "mdv", mdvs_[row], "which is not supported; use 0 or 1");
    require(amounts_[row] >= 0, row, "amt", amounts_[row], "but a dose cannot be negative");
    if (amounts_[row] != 0 && (evid == 0 || evid == 2 || evid == 3))
      table_.fail(row, fmt::format("this row has an 'amt', but its 'evid' is {}, so no dose would be given; "
                                   "make 'evid' 1, or 'amt' 0",
                                   evid));
    const double compartment = parse_number(compartment_of(row)).value_or(0);
    require(compartment >= 0, row, "cmt", compartment, "but turning a compartment off is not supported");
    return evid == 101 ? 1 : evid;
  }

  std::string compartment_of(std::size_t row) const {
    const std::string_view cell = compartments_ ? table_.cell(row, *compartments_) : "";
    const std::optional<double> number = parse_number(cell);
    return number ? fmt::to_string(*number) : std::string(cell);
  }

  void take(std::size_t row, std::size_t& occasion, double& latest) {
    const double time = rows_.times[row];
    const bool is_dose = evids_[row] == 1 || evids_[row] == 4;
    const bool is_reset = evids_[row] >= 3;
    if (std::isnan(time) && (is_dose || is_reset))
      table_.fail(row, fmt::format("column '{}' is missing", model_.time.column.text));
    if (time < latest && !is_reset)
      table_.fail(
          row, fmt::format(
                   "the time falls from {} to {} among rows that have doses. Sort them by time; or, if a new "
                   "subject begins here, "
                   "add 'series COLUMN' to the model; or, if a new occasion does, give this row evid 3 or 4",
                   latest, time));
    const bool is_steady = is_dose && steadies_[row] != 0;
    if (is_reset || is_steady) begin_occasion(row, occasion, time < latest, is_reset);
    if (!std::isnan(time)) latest = time;
    if (!is_dose) return;
    Occasion& current = dosing_.occasions[occasion];
    if (time < current.start)
      table_.fail(row, fmt::format("this dose is before the start, {}; write 'time {} from first' in the "
                                   "model, or an earlier start",
                                   current.start, model_.time.column.text));
    current.is_steady = current.is_steady || is_steady;
    current.doses.push_back(dose_at(row));
  }

  void begin_occasion(std::size_t row, std::size_t& occasion, bool has_fallen, bool is_reset) {
    Occasion& last = dosing_.occasions[occasion];
    const double time = rows_.times[row];
    for (const Dose& dose : last.doses)
      if (const double until = dose.time + dose.additional * dose.interval;
          !is_reset && dose.additional > 0 && until >= time)
        table_.fail(row, fmt::format("this steady-state dose replaces all earlier ones, but the 'addl' doses "
                                     "of line {} go on until {}; end those sooner",
                                     table_.lines()[dose.row], until));
    if (!has_fallen) last.end = time;
    occasion = dosing_.occasions.size();
    dosing_.occasions.push_back({last.series, has_fallen ? occasion : last.era, time});
  }

  std::size_t target_of(std::size_t row) const {
    const std::string compartment = compartment_of(row);
    for (std::size_t k = 0; k < model_.doses.size(); ++k)
      if (model_.doses[k].compartment.value_or(compartment) == compartment) return k;
    table_.fail(row,
                fmt::format("no dose statement of {} takes this dose, whose 'cmt' is {}", model_.source.name,
                            Table::is_missing(compartment) ? "missing" : compartment));
  }

  double rate_of(std::size_t row, const DoseTarget& target) const {
    if (!table_.find("rate")) {
      if (target.rate && target.duration)
        model_.source.fail(target.place,
                           "with both 'rate' and 'duration', the data need a column 'rate': -1 for the one, "
                           "-2 for the other");
      return target.rate ? modelled_rate : target.duration ? modelled_duration : 0;
    }
    const double rate = rates_[row];
    const bool is_modelled = rate == modelled_rate || rate == modelled_duration;
    require(rate >= 0 || is_modelled, row, "rate", rate, "which is not supported; use 0, a rate, -1 or -2");
    if (is_modelled && !(rate == modelled_rate ? target.rate : target.duration))
      table_.fail(
          row, fmt::format("column 'rate' is {}, so the dose statement ({}) needs a '{}'", rate,
                           model_.source.line_of(target.place), rate == modelled_rate ? "rate" : "duration"));
    return rate;
  }

  Dose dose_at(std::size_t row) const {
    const std::size_t target = target_of(row);
    const Dose dose{row,
                    target,
                    rows_.times[row],
                    amounts_[row],
                    rate_of(row, model_.doses[target]),
                    intervals_[row],
                    additionals_[row]};
    const double steady = steadies_[row];
    require(steady == 0 || steady == 1, row, "ss", steady, "which is not supported; use 0 or 1");
    require(
        steady == 0 || dose.amount > 0, row, "amt", 0,
        "but a constant infusion at steady state is not supported; give 'ii', and rate times that as 'amt'");
    require(dose.additional >= 0 && dose.additional <= most_additional_doses &&
                dose.additional == std::floor(dose.additional),
            row, "addl", dose.additional, "but must be a whole number from 0 to a million");
    require(dose.interval > 0 || (dose.additional == 0 && steady == 0), row, "ii", dose.interval,
            "but 'addl' and 'ss' need the time between doses");
    if (Table::is_missing(table_.cell(row, table_.find("amt").value_or(0))))
      table_.fail(row, "this is a dose, but column 'amt' is missing");
    if (steady != 0 && depends_on_time_)
      table_.fail(row,
                  "a steady state needs equations and events that do not use t; write the earlier doses out "
                  "with 'addl'");
    return dose;
  }

  /// A rate of 0 means a bolus, which a user who wrote 'duration' can hardly mean for every dose.
  void refuse_unused_clauses() const {
    std::vector<const Dose*> boluses(model_.doses.size());
    std::vector<bool> has_others(model_.doses.size());
    for (const Occasion& occasion : dosing_.occasions) {
      for (const Dose& dose : occasion.doses) {
        if (dose.rate != 0) has_others[dose.target] = true;
        if (boluses[dose.target] == nullptr) boluses[dose.target] = &dose;
      }
    }
    for (std::size_t k = 0; k < boluses.size(); ++k)
      if (const DoseTarget& target = model_.doses[k];
          (target.rate || target.duration) && boluses[k] != nullptr && !has_others[k])
        table_.fail(boluses[k]->row,
                    fmt::format("column 'rate' makes every dose of {0} a bolus, so its '{1}' is never used; "
                                "for infusions make 'rate' {2} or drop "
                                "the column, and for boluses drop the '{1}'",
                                model_.source.line_of(target.place), target.rate ? "rate" : "duration",
                                target.rate ? modelled_rate : modelled_duration));
  }

  const Model& model_;
  const Table& table_;
  const Schedule& rows_;
  Dosing& dosing_;
  std::vector<double> amounts_;
  std::vector<double> evids_;
  std::vector<double> mdvs_;
  std::vector<double> rates_;
  std::vector<double> intervals_;
  std::vector<double> additionals_;
  std::vector<double> steadies_;
  std::optional<std::size_t> compartments_;
  bool depends_on_time_ = !leaves_of(model_.equation_expressions(), graph::Op::time).empty();
};

}  // namespace

Dosing read_dosing(const Model& model, const Table& table, const Schedule& rows) {
  Dosing dosing{{}, rows.series, std::vector<bool>(table.rows(), true)};
  for (std::size_t series = 0; series < rows.labels.values.size(); ++series)
    dosing.occasions.push_back({series, series, rows.start});
  if (!model.doses.empty()) RecordReader(model, table, rows, dosing).read();
  return dosing;
}

}  // namespace shoal
