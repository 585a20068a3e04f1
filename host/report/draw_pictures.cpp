// Pictures of the draws: each variable over its prior, their pairs, and the chains' ranks.
#include <fmt/format.h>

#include "host/diagnostics/statistics.hpp"
#include "host/graph/interpreter.hpp"
#include "host/inference/streams.hpp"
#include "host/report/html.hpp"
#include "host/report/plot.hpp"
#include "host/report/report.hpp"

namespace shoal {
namespace {

constexpr std::size_t most_marginals = 32;
constexpr std::size_t most_paired = 8;
constexpr std::size_t most_arrays = 12;
/// A longer array is shown as one plot of intervals.
constexpr std::size_t longest_array_of_marginals = 6;
constexpr Index most_pictured_draws = 8192;
constexpr Index grid_points = 96;

Vector counts_in_bins(const Vector& values, double from, double to, Index bins) {
  Vector counts = Vector::Zero(bins);
  for (const double value : values)
    if (value >= from && value <= to)
      ++counts[std::min(bins - 1,
                        static_cast<Index>((value - from) / (to - from) * static_cast<double>(bins)))];
  return counts;
}

/// A shared parameter's prior density, averaged over the priors of any parameters that it uses.
class Priors {
 public:
  Priors(const Model& model, const Schedule& schedule)
      : model_(model), settings_(settings_for(schedule.segments.front(), Coordinates::natural)) {}

  Vector density(std::size_t slot, const Vector& grid) {
    const Parameter& parameter = model_.slots[slot];
    if (parameter.is_improper()) return Vector::Constant(grid.size(), NAN);
    const Expr density = parameter.log_prior;
    const Index parents = leaves_of({density}, graph::Op::position).size() > 1 ? parent_draws : 1;
    const Vector points = grid.transpose().replicate(parents, 1).reshaped();
    return compute(density, points.size(), slot, points)
        .array()
        .exp()
        .reshaped(parents, grid.size())
        .colwise()
        .mean();
  }

 private:
  static constexpr Index parent_draws = 128;

  /// `own` gives the position of `slot` and the Op::local leaf. The other positions repeat draws of their
  /// priors.
  Vector compute(Expr root, Index count, std::size_t slot, const Vector& own) {
    std::map<int, Vector> positions;
    for (const Expr leaf : leaves_of({root}, graph::Op::position))
      positions[leaf->number] = std::cmp_equal(leaf->number, slot)
                                    ? own
                                    : draws_of(leaf->number).replicate(count / parent_draws, 1);
    const auto leaves = [&](graph::Op op, int number) {
      const Vector& values = op == graph::Op::position ? positions.at(number) : own;
      return op == graph::Op::setting ? std::span<const double>(&settings_[number], 1)
                                      : std::span<const double>(values.data(), values.size());
    };
    return Vector::Map(graph::interpret({root}, count, leaves)[0].data(), count);
  }

  const Vector& draws_of(std::size_t slot) {
    if (!draws_.contains(slot))
      draws_[slot] = compute(model_.slots[slot].draw, parent_draws, slot, streams_.uniforms(parent_draws));
    return draws_[slot];
  }

  const Model& model_;
  std::vector<double> settings_;
  std::map<std::size_t, Vector> draws_;
  Streams streams_{1};
};

/// The kernel density is of binned draws, with Silverman's bandwidth, and is reflected at an end that they
/// pile against.
std::string marginal(const std::string& name, const Vector& draws,
                     const std::function<Vector(const Vector&)>& prior) {
  const double from = quantile(draws, 0.002);
  const double to = quantile(draws, 0.998);
  const auto size = static_cast<double>(draws.size());
  constexpr Index bins = 24;
  Plot plot(name);
  plot.shows_heights = false;
  plot.height = 170;
  const Vector heights = counts_in_bins(draws, from, to, bins) * bins / (size * (to - from));
  const Eigen::ArrayXd grid = Eigen::ArrayXd::LinSpaced(grid_points, from, to);
  const double spread =
      std::min(std::sqrt(variance(draws)), (quantile(draws, 0.75) - quantile(draws, 0.25)) / 1.34);
  const double step = (to - from) / grid_points;
  const double bandwidth = std::clamp(0.9 * spread * std::pow(size, -0.2), step, 3 * step);
  const Vector counts = counts_in_bins(draws, from, to, grid_points);
  Eigen::ArrayXd smooth = 0 * grid;
  for (Index k = 0; k < grid_points; ++k)
    for (const double centre = from + (static_cast<double>(k) + 0.5) * step;
         const double image : {centre, 2 * from - centre, 2 * to - centre})
      smooth += counts[k] * (-0.5 * ((grid - image) / bandwidth).square() - kernel::half_log_two_pi).exp() /
                (size * bandwidth);
  const Eigen::ArrayXd before = prior(grid);
  return plot.histogram(from, to, heights)
      .line(grid, (before < 1.5 * heights.maxCoeff()).select(before, NAN), "dashed")
      .line(grid, smooth)
      .svg();
}

std::string pairs(const std::vector<std::string>& names, const Matrix& draws) {
  const Index count = std::min<Index>(draws.cols(), most_paired);
  const std::vector<Index> some = spread_indices(draws.rows(), 500);
  std::string plots;
  for (Index i = 1; i < count; ++i) {
    for (Index j = 0; j + 1 < count; ++j) {
      Plot plot(j == 0 ? names[i] : "\u00a0", i + 1 == count ? names[j] : "");
      plot.shows_heights = j == 0 && count <= 4;
      plot.width = count <= 4 ? 260 : 160;
      plot.height = plot.width * 3 / 4 + (i + 1 == count ? 15 : 0);
      plots += j < i ? plot.points(draws(some, j), draws(some, i), "dust").svg() : "<div></div>";
    }
  }
  return count < 2
             ? ""
             : fmt::format(
                   "<div class=pairs style='grid-template-columns:repeat({0},minmax(0,20rem))'>{1}</div>",
                   count - 1, plots);
}

std::string ranks(const std::string& name, const Vector& draws, Index groups) {
  constexpr Index bins = 10;
  std::vector<Index> order = spread_indices(draws.size(), draws.size());
  std::ranges::sort(order, {}, [&](Index k) { return draws[k]; });
  Matrix shares = Matrix::Zero(bins, groups);
  for (Index rank = 0; rank < draws.size(); ++rank)
    shares(rank * bins / draws.size(), order[rank] * groups / draws.size()) +=
        static_cast<double>(bins * groups) / static_cast<double>(draws.size());
  Plot plot(name);
  plot.height = 130;
  const Vector x = Vector::LinSpaced(bins, 0.05, 0.95);
  plot.line(Vector{{0, 1}}, Vector{{0, 0}}, "axes").line(Vector{{0, 1}}, Vector{{2, 2}}, "axes");
  for (Index group = 0; group < groups; ++group)
    plot.line(x, shares.col(group), fmt::format("c{}", group % 6));
  return plot.svg();
}

std::string intervals(const std::string& name, std::vector<const VariableSummary*> rows, bool is_sorted) {
  if (is_sorted && rows.size() > Plot::most_names) std::ranges::sort(rows, {}, &VariableSummary::q50);
  const auto all = [&](double VariableSummary::*member) {
    return Vector(Vector::NullaryExpr(std::ssize(rows), [&](Index k) { return rows[k]->*member; }));
  };
  const Vector x = Vector::LinSpaced(std::ssize(rows), 1, static_cast<double>(rows.size()));
  Plot plot(name, !is_sorted ? "element"
                  : rows.size() > Plot::most_names
                      ? fmt::format("{} groups, sorted by this median", rows.size())
                      : "");
  if (is_sorted) plot.names.emplace();
  for (const VariableSummary* row : rows)
    if (plot.names) plot.names->push_back(row->variable.substr(row->variable.find('[')));
  return plot.spans(x, all(&VariableSummary::q5), all(&VariableSummary::q95))
      .points(x, all(&VariableSummary::q50), rows.size() > 60 ? "dust" : "dots")
      .svg();
}

}  // namespace

std::string picture_draws(const Model& model, const Schedule& schedule, const Draws& draws, bool has_chains) {
  const std::vector<Report> variables = model.variables();
  // A group's elements are keyed apart, as in eta[id,1] and eta[id,2].
  const auto key = [&](const Element& element) {
    Element whole = element;
    if (element.grouping)
      std::copy_n(element.dimensions.begin(), model.groupings[*element.grouping].size(),
                  whole.labels.begin());
    return element.grouping ? whole.name() : element.array;
  };
  std::map<std::string, std::vector<const VariableSummary*>> arrays;
  std::vector<Index> varying;
  for (std::size_t k = 0; k < variables.size(); ++k) {
    if (!(draws.summary[k].q95 > draws.summary[k].q5) || !std::isfinite(draws.summary[k].sd) ||
        (k < model.parameters.size() && model.parameters[k].is_weight()))
      continue;
    arrays[key(variables[k].element)].push_back(&draws.summary[k]);
    varying.push_back(static_cast<Index>(k));
  }
  std::vector<Index> singles;
  std::string of_arrays;
  std::size_t array_count = 0;
  for (const Index k : varying) {
    const Element& element = variables[k].element;
    const std::vector<const VariableSummary*>& rows = arrays[key(element)];
    if (element.array.empty() || (rows.size() <= longest_array_of_marginals && !element.grouping)) {
      singles.push_back(k);
    } else if (rows.front() == &draws.summary[k] && ++array_count <= most_arrays) {
      of_arrays += intervals(key(element), rows, element.grouping.has_value());
    }
  }
  const std::size_t single_count = singles.size();
  singles.resize(std::min(single_count, most_marginals));

  const std::vector<Index> some = spread_indices(draws.shape.size(), most_pictured_draws);
  Matrix values(std::ssize(some), std::ssize(singles));
  std::vector<std::string> names;
  Priors priors(model, schedule);
  std::string marginals;
  std::string of_ranks;
  for (const Index k : singles) {
    const Vector column = values.col(std::ssize(names)) = draws.variables.column(k)(some);
    marginals += marginal(names.emplace_back(variables[k].name), column, [&](const Vector& grid) {
      return std::cmp_less(k, model.shared_slots) ? priors.density(k, grid)
                                                  : Vector::Constant(grid.size(), NAN);
    });
    if (has_chains) of_ranks += ranks(names.back(), column, draws.shape.groups());
  }
  return html::section("Each parameter",
                       "The draws, as a histogram and a smooth density. The dashed line is the prior: where "
                       "the two are alike, the data say little." +
                           html::first_of(most_marginals, single_count),
                       html::grid(marginals)) +
         html::section("Arrays and groups",
                       "Medians and 90% intervals." + html::first_of(most_arrays, array_count),
                       html::grid(of_arrays)) +
         html::section("Pairs",
                       "Each row's parameter, upwards, against each column's. A thin streak means that the "
                       "data fix only a combination of the two." +
                           html::first_of(most_paired, single_count),
                       pairs(names, values)) +
         html::section("Ranks",
                       "Each line is a group of chains: its share of the draws from the lowest tenth to the "
                       "highest. If the chains agree, all lie near 1.",
                       html::grid(of_ranks));
}

std::string picture_ranks(const Run& run, const Matrix& ranks) {
  constexpr Index bins = 10;
  std::string plots;
  const double expected = static_cast<double>(ranks.rows()) / bins;
  const Vector ends{{0, 1}};
  for (Index k = 0; k < std::min<Index>(ranks.cols(), most_marginals); ++k) {
    Plot plot(run.rank_tests[k].variable, "share of the draws below the truth");
    plot.histogram(0, 1, counts_in_bins(ranks.col(k), 0, 1, bins));
    for (const double side : {-2, 2})
      plot.line(ends, Vector::Constant(2, std::max(0.0, expected + side * std::sqrt(0.9 * expected))),
                "dashed");
    plots += plot.svg();
  }
  return html::section("Calibration ranks",
                       "A right sampler gives level bars, about 19 in 20 of them between the dashed lines. A "
                       "slope is a bias, a bowl too narrow a posterior, and a hill too wide a one." +
                           html::first_of(most_marginals, ranks.cols()),
                       html::grid(plots));
}

}  // namespace shoal
