// Pictures along the rows: the data over their bands, the residuals, and the states and reports.
#include <fmt/format.h>

#include <map>

#include "host/diagnostics/statistics.hpp"
#include "host/inference/streams.hpp"
#include "host/report/html.hpp"
#include "host/report/plot.hpp"
#include "host/report/report.hpp"
#include "host/support/text.hpp"
#include "kernels/quantiles.hpp"

namespace shoal {
namespace {

constexpr std::size_t most_band_plots = 18;
constexpr std::size_t most_series_in_a_plot = 6;

/// Some points of a curve, and the schedule's row behind each.
struct Stretch {
  std::vector<const Curve::Point*> points;
  std::vector<Index> rows;

  Vector operator[](double Curve::Point::*member) const {
    return Vector::NullaryExpr(std::ssize(points), [&](Index k) { return points[k]->*member; });
  }
};

/// What to plot against.
struct Abscissa {
  std::string name;
  Vector values;  ///< At each row of the schedule. Empty if no one thing explains the heights.
};

class RowPainter {
 public:
  RowPainter(Simulator& simulator, const Origin& origin, const Run& run)
      : model_(simulator.model()),
        schedule_(simulator.schedule()),
        run_(run),
        layout_(model_, kernel::with_moments),
        in_order_(schedule_.rows_in_table_order()) {
    const Index per_draw = layout_.at(schedule_.rows(), 0) + std::ssize(model_.parameters);
    const Index affordable = DrawStore::values_at_once / per_draw;
    const Index count =
        std::min(run.trajectories > 0 ? std::min<Index>(run.trajectories, 2048) : 256, affordable);
    if (!model_.observations.empty() && affordable >= 32)
      sample_ = simulator.sample(origin, count, kernel::with_moments).outputs;
  }

  void add_observation(std::size_t k, std::size_t most, const std::string& group, Pictures& pictures) const {
    const Observation& observation = model_.observations[k];
    const auto curve = std::ranges::find(run_.bands, "obs." + observation.name, &Curve::variable);
    Vector observed = Vector::Map(schedule_.at_rows({observation.observed})[0].data(), std::ssize(in_order_));
    Vector limits = Vector::Constant(observed.size(), NAN);
    const std::vector<double> codes = observation.censored ? schedule_.at_rows({observation.censored})[0]
                                                           : std::vector<double>(observed.size());
    for (Index row = 0; row < observed.size(); ++row) {
      if (schedule_.scored[k].mask[row] == 0) observed[row] = NAN;
      if (codes[row] != 0) std::swap(observed[row], limits[row]);
    }
    const std::string name = observation.observed->op == graph::Op::column
                                 ? observation.name
                                 : std::string(model_.source.at(observation.observed_place));
    const Matrix fitted = fitted_band(k);
    // A point estimate has no band with noise.
    const Curve bare = curve == run_.bands.end() ? curve_through(fitted.col(1), k) : Curve{};
    const Curve& band = curve == run_.bands.end() ? bare : *curve;
    const Abscissa along = abscissa(observation.law.arguments);
    const bool has_axis = along.values.size() > 0;

    const std::map<std::size_t, Stretch> all = stretches(band, has_axis);
    pictures.fit_plots += all.size();
    for (const auto& [series, stretch] : all) {
      if (most-- == 0) break;
      Plot plot(titled(name, group, has_axis ? schedule_.labels.values[series] : std::vector<std::string>{}),
                has_axis ? along.name : "predicted");
      plot.may_be_logarithmic = has_axis;
      const Vector x = has_axis ? Vector(along.values(stretch.rows)) : stretch[&Curve::Point::mean];
      if (has_axis) {
        plot.ribbon(x, stretch[&Curve::Point::q5], stretch[&Curve::Point::q95])
            .ribbon(x, fitted(stretch.rows, 0), fitted(stretch.rows, 2));
        plot.line(x, sample_.size() > 0 && fitted.col(1).array().isFinite().any()
                         ? Vector(fitted(stretch.rows, 1))
                         : stretch[&Curve::Point::q50]);
      } else {
        plot.spans(x, stretch[&Curve::Point::q5], stretch[&Curve::Point::q95]).line(x, x);
      }
      pictures.fit += plot.points(x, limits(stretch.rows), "dots c1")
                          .points(x, observed(stretch.rows), x.size() > 150 ? "dust ink" : "dots ink")
                          .svg();
    }
    for (const auto& [series, stretch] : stretches(band, false)) {
      Streams ties(1);
      Vector residuals(stretch.rows.size());
      for (Index n = 0; n < residuals.size(); ++n)
        residuals[n] =
            normal_score(k, stretch.rows[n], observed[stretch.rows[n]], *stretch.points[n], ties.uniform());
      if (!residuals.array().isFinite().any()) continue;
      const Vector x = has_axis ? Vector(along.values(stretch.rows)) : stretch[&Curve::Point::mean];
      pictures.residuals += Plot(titled(name, group, {}), has_axis ? along.name : "predicted")
                                .line(x, 0 * x, "dashed")
                                .points(x, residuals, x.size() > 150 ? "dust" : "dots")
                                .svg();
    }
  }

  std::string other_bands() const {
    std::string plots;
    std::size_t count = 0;
    for (const Curve& curve : run_.bands) {
      if (curve.variable.starts_with("obs.") || ++count > most_band_plots) continue;
      const auto report = std::ranges::find(model_.reports, curve.variable, &Report::name);
      Abscissa along =
          abscissa({report == model_.reports.end() ? model_.graph->leaf(graph::Op::time) : report->value});
      const bool has_axis = along.values.size() > 0;
      Plot plot(curve.variable, has_axis ? along.name : "row");
      plot.may_be_logarithmic = true;
      for (std::size_t colour = 0; const auto& [series, stretch] : stretches(curve, has_axis)) {
        if (colour == most_series_in_a_plot) break;
        const std::string style = fmt::format("c{}", colour++);
        const Vector x = has_axis ? Vector(along.values(stretch.rows)) : stretch[&Curve::Point::row];
        has_axis ? plot.ribbon(x, stretch[&Curve::Point::q5], stretch[&Curve::Point::q95], style)
                       .line(x, stretch[&Curve::Point::q50], style)
                 : plot.spans(x, stretch[&Curve::Point::q5], stretch[&Curve::Point::q95])
                       .points(x, stretch[&Curve::Point::q50], "dust");
      }
      plots += plot.svg();
    }
    std::string key;
    const std::vector<std::vector<std::string>>& labels = schedule_.labels.values;
    for (std::size_t k = 0; k < std::min(labels.size(), most_series_in_a_plot) && labels.size() > 1; ++k)
      key += fmt::format(" <b class=c{} {}>{}</b>", k, k == 0 ? "style='color:var(--blue)'" : "",
                         html::escaped(fmt::to_string(fmt::join(labels[k], ", "))));
    if (!key.empty())
      key = fmt::format(" Series{}:{}",
                        labels.size() > most_series_in_a_plot ? fmt::format(", of {}", labels.size()) : "",
                        key);
    return html::section(
        "States and reports",
        "Medians and 90% bands, without noise." + html::first_of(most_band_plots, count) + key,
        html::grid(plots));
  }

 private:
  std::string titled(std::string name, const std::string& group,
                     const std::vector<std::string>& labels) const {
    if (!group.empty()) name += fmt::format(", {}", group);
    for (std::size_t k = 0; k < labels.size(); ++k)
      name += fmt::format(", {} {}", schedule_.labels.columns[k], labels[k]);
    return name;
  }

  std::string time_name() const {
    return schedule_.axis.kind == TimeAxis::date ? "days since " + format_date(schedule_.axis.start)
                                                 : model_.time.column.text;
  }

  /// Time, or the one column that `roots` use, if nothing else varies within a series.
  Abscissa abscissa(const std::vector<Expr>& roots) const {
    const std::vector<Expr> columns = leaves_of(roots, graph::Op::column);
    const bool is_timed =
        std::ranges::any_of(roots, [](Expr x) { return x.depends(graph::on_time | graph::on_state); });

    if (!is_timed && columns.size() != 1) return {};
    const std::vector<double>& values = is_timed ? schedule_.times : schedule_.columns[columns[0]->number];
    // Rows that share a place must share whatever else is used, or the band would zigzag.
    std::map<std::pair<std::size_t, double>, std::size_t> firsts;
    for (std::size_t row = 0; row < std::min<std::size_t>(values.size(), 5000); ++row) {
      if (std::isnan(values[row])) continue;
      const std::size_t first = firsts.try_emplace({schedule_.series[row], values[row]}, row).first->second;
      if (std::ranges::any_of(columns, [&](Expr x) {
            return std::abs(schedule_.columns[x->number][row] - schedule_.columns[x->number][first]) > 0;
          }))
        return {};
    }
    if (model_.series.empty() && !model_.groupings_of(roots).empty()) return {};
    return {is_timed ? time_name() : model_.columns[columns[0]->number].name.text,
            Vector::Map(values.data(), std::ssize(values))};
  }

  /// A curve's points are in the table's order, with gaps.
  std::map<std::size_t, Stretch> stretches(const Curve& curve, bool by_series) const {
    std::map<std::size_t, Stretch> all;
    auto row = in_order_.begin();
    for (const Curve::Point& point : curve.points) {
      row = std::find_if(row, in_order_.end(), [&](std::size_t at) {
        return schedule_.is_grid
                   ? schedule_.series[at] == point.series && !(std::abs(schedule_.times[at] - point.time) > 0)
                   : schedule_.row_number(at) == point.row;
      });
      if (row == in_order_.end()) break;
      Stretch& stretch = all[by_series ? point.series : 0];
      stretch.points.push_back(&point);
      stretch.rows.push_back(static_cast<Index>(*row++));
    }
    return all;
  }

  /// At each row, the 5, 50 and 95% quantiles of an observation's expected value.
  Matrix fitted_band(std::size_t k) const {
    Matrix band = Matrix::Constant(std::ssize(in_order_), 3, NAN);
    for (Index row = 0; row < band.rows(); ++row)
      if (const Vector means = finite_draws(row, layout_.mean(k)); means.size() > 0)
        band.row(row) << quantile(means, 0.05), quantile(means, 0.5), quantile(means, 0.95);
    return band;
  }

  Vector finite_draws(Index row, Index output) const {
    std::vector<double> values;
    if (sample_.size() > 0)
      std::ranges::copy_if(sample_.col(layout_.at(row, output)), std::back_inserter(values),
                           [](double x) { return std::isfinite(x); });
    return Vector::Map(values.data(), std::ssize(values));
  }

  /// From the value's rank among simulated ones, with ties broken at random (Dunn and Smyth, 1996). Without
  /// those, or for a normal value beyond them all, it is from the band.
  double normal_score(std::size_t k, Index row, double value, const Curve::Point& band, double tie) const {
    if (std::isnan(value)) return NAN;
    const bool is_discrete = model_.observations[k].law.family->is_discrete();
    const double linear = is_discrete ? NAN
                                      : 1.645 * (value - band.q50) /
                                            (value > band.q50 ? band.q95 - band.q50 : band.q50 - band.q5);
    const Vector draws = finite_draws(row, layout_.draw(k));
    if (draws.size() < 32) return linear;
    const auto below = static_cast<double>((draws.array() < value).count());
    const auto tied = static_cast<double>((draws.array() == value).count());
    const double score =
        kernel::normal_quantile((below + tie * (tied + 1)) / static_cast<double>(draws.size() + 1));
    const bool is_beyond = value < draws.minCoeff() || value > draws.maxCoeff();
    return is_beyond && model_.observations[k].law.family->name == "normal" &&
                   std::abs(linear) > std::abs(score)
               ? linear
               : score;
  }

  Curve curve_through(const Vector& values, std::size_t k) const {
    Curve curve;
    for (const std::size_t row : schedule_.scored_rows(k)) {
      const double value = values[static_cast<Index>(row)];
      curve.points.push_back(
          {.row = schedule_.row_number(row), .mean = value, .q50 = value, .series = schedule_.series[row]});
    }
    return curve;
  }

  const Model& model_;
  const Schedule& schedule_;
  const Run& run_;
  OutputLayout layout_;
  std::vector<std::size_t> in_order_;
  Matrix sample_;  ///< The outputs of some draws, unless the rows are too many.
};

}  // namespace

Pictures picture_rows(Simulator& simulator, const Origin& origin, const Run& run, std::size_t most,
                      const std::string& group) {
  const RowPainter painter(simulator, origin, run);
  Pictures pictures{.bands = painter.other_bands()};
  const std::size_t observations = std::min(simulator.model().observations.size(), (most + 1) / 2);
  for (std::size_t k = 0; k < observations; ++k)
    painter.add_observation(k, most / observations, group, pictures);
  pictures.fit_plots += simulator.model().observations.size() - observations;
  return pictures;
}

}  // namespace shoal
